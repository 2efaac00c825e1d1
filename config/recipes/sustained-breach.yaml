# yaml-language-server: $schema=../schemas/patterns.schema.json
# Above 80 degrees for five minutes: one alert for each incident, and a reminder every hour.
streams:
  temperatures: {time: ts}
patterns:
  - |
    PATTERN sustained_breach := Hot SEQ NOT Cool FOR 5 MINUTES
    FROM temperatures AS Hot, temperatures AS Cool
    PARTITION BY sensor
    WHERE Hot.celsius > 80 AND Cool.celsius <= 80
    SUPPRESS FOR 1 HOUR
    RESET ON Cool
    SELECT sensor, TIME(Hot) AS since
    INTO overheating
tests:
  - name: a blip is ignored, and each lasting breach is reported once
    given:
      - temperatures: {ts: 2025-01-15T08:00:00Z, sensor: s1, celsius: 85}
      - temperatures: {ts: 2025-01-15T08:01:00Z, sensor: s1, celsius: 70}
      - temperatures: {ts: 2025-01-15T08:10:00Z, sensor: s1, celsius: 85}
      - temperatures: {ts: 2025-01-15T08:13:00Z, sensor: s1, celsius: 88}
      - temperatures: {ts: 2025-01-15T08:20:00Z, sensor: s1, celsius: 70}
      - temperatures: {ts: 2025-01-15T08:30:00Z, sensor: s1, celsius: 90}
    expect:
      overheating:
        - {sensor: s1, since: 2025-01-15T08:10:00.000Z}
        - {sensor: s1, since: 2025-01-15T08:30:00.000Z}
  - name: a breach that goes on is reported again after an hour
    given:
      - temperatures: {ts: 2025-01-15T08:00:00Z, sensor: s1, celsius: 85}
      - temperatures: {ts: 2025-01-15T08:30:00Z, sensor: s1, celsius: 85}
      - temperatures: {ts: 2025-01-15T09:00:00Z, sensor: s1, celsius: 85}
    expect:
      overheating:
        - {sensor: s1, since: 2025-01-15T08:00:00.000Z}
        - {sensor: s1, since: 2025-01-15T09:00:00.000Z}
