# The smart city of `sequela demo`. Each reading is {ts, id, district, kw}; turbines add wind_speed.
streams:
  wind_turbines: {topic: sequela-demo.wind_turbines, time: ts, lateness: 200ms}
  solar_panels: {topic: sequela-demo.solar_panels, time: ts, lateness: 200ms}
  households: {topic: sequela-demo.households, time: ts, lateness: 200ms}
  offices: {topic: sequela-demo.offices, time: ts, lateness: 200ms}
  factories: {topic: sequela-demo.factories, time: ts, lateness: 200ms}
  streetlights: {topic: sequela-demo.streetlights, time: ts, lateness: 200ms}
  alerts: {topic: sequela-demo.alerts}

patterns:
  - |
    -- A household's load leaps, in any weather.
    PATTERN load_spike := Before NEXT After
    FROM households AS Before, households AS After
    PARTITION BY id
    WHERE Before.kw < 1.5
    HAVING After.kw > Before.kw + 2
    WITHIN 2 SECONDS
    SELECT id, After.district, Before.kw AS from_kw, After.kw AS to_kw
    INTO alerts
  - |
    -- Drop the wind: a turbine stalls, an office draws power, and a factory peaks.
    -- At each peak, the join first looks for a stalled turbine, which is rare.
    PATTERN shortfall_rare_first := Calm SEQ Office SEQ Factory
    FROM wind_turbines AS Calm, offices AS Office, factories AS Factory
    PARTITION BY district
    WHERE Factory.kw > 405 AND Office.kw > 20 AND Calm.kw < Factory.kw / 8
    WITHIN 500ms
    SELECT Calm.id AS turbine, Office.id AS office, Calm.kw AS wind_kw, ROUND(Office.kw + Factory.kw) AS load_kw
    INTO alerts
    ORDER Factory, Calm, Office
  - |
    -- The same pattern, with the same matches. Its join first looks at the offices, which are many.
    PATTERN shortfall_rare_last := Calm SEQ Office SEQ Factory
    FROM wind_turbines AS Calm, offices AS Office, factories AS Factory
    PARTITION BY district
    WHERE Factory.kw > 405 AND Office.kw > 20 AND Calm.kw < Factory.kw / 8
    WITHIN 500ms
    SELECT Calm.id AS turbine, Office.id AS office, Calm.kw AS wind_kw, ROUND(Office.kw + Factory.kw) AS load_kw
    INTO alerts
    ORDER Factory, Office, Calm
  - |
    -- Drop the sun: solar power fades, doesn't return, and the streetlights come on.
    PATTERN nightfall := Dim SEQ NOT Bright SEQ Lamp
    FROM solar_panels AS Dim, solar_panels AS Bright, streetlights AS Lamp
    PARTITION BY district
    WHERE Dim.kw < 15 AND Bright.kw >= 15 AND Lamp.kw > 1
    WITHIN 2 SECONDS
    SUPPRESS FOR 2 SECONDS
    SELECT district, Dim.kw AS solar_kw, Lamp.id AS lamp
    INTO alerts
  - |
    -- Raise the wind past 80%: three gusts on one turbine.
    PATTERN storm := Gust[3]
    FROM wind_turbines AS Gust
    PARTITION BY id
    WHERE Gust.wind_speed > 21
    WITHIN 5 SECONDS
    CONSUMING ALL
    SELECT id, MAX(Gust.wind_speed) AS top_speed
    INTO alerts
