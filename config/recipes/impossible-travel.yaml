# yaml-language-server: $schema=../schemas/patterns.schema.json
# Two successive sign-ins further apart than an airliner flies in the time between them.
streams:
  sign_ins: {time: ts}
patterns:
  - |
    PATTERN impossible_travel := Here NEXT There
    FROM sign_ins AS Here, sign_ins AS There
    PARTITION BY user
    -- 900 km/h, and 100 km for the error of locating an address
    HAVING DISTANCE_KM(Here.geo.lat, Here.geo.lon, There.geo.lat, There.geo.lon)
           > 100 + 900 * SECONDS(DURATION) / 3600
    WITHIN 1 DAY
    SELECT user, Here.geo.city AS origin, There.geo.city AS destination
    INTO impossible_trips
tests:
  - name: London to Paris in two hours is possible, and on to Tokyo in one is not
    given:
      - sign_ins: {ts: 2025-01-15T08:00:00Z, user: ada, geo: {city: London, lat: 51.51, lon: -0.13}}
      - sign_ins: {ts: 2025-01-15T10:00:00Z, user: ada, geo: {city: Paris, lat: 48.86, lon: 2.35}}
      - sign_ins: {ts: 2025-01-15T11:00:00Z, user: ada, geo: {city: Tokyo, lat: 35.68, lon: 139.69}}
    expect:
      impossible_trips: [{user: ada, origin: Paris, destination: Tokyo}]
