# yaml-language-server: $schema=../schemas/patterns.schema.json
# A device that has been silent for two minutes: one alert for each outage.
streams:
  heartbeats: {time: ts}
patterns:
  - |
    PATTERN missing_heartbeat := Last SEQ NOT Beat FOR 2 MINUTES
    FROM heartbeats AS Last, heartbeats AS Beat
    PARTITION BY device
    SELECT device, TIME(Last) AS last_seen
    INTO silent_devices
tests:
  - name: only the device that stops is reported, once
    given:
      - heartbeats: {ts: 2025-01-15T08:00:00Z, device: pump}
      - heartbeats: {ts: 2025-01-15T08:00:00Z, device: valve}
      - heartbeats: {ts: 2025-01-15T08:01:00Z, device: pump}
      - heartbeats: {ts: 2025-01-15T08:02:00Z, device: valve}
      - heartbeats: {ts: 2025-01-15T08:04:00Z, device: valve}
    until: 2025-01-15T08:05:00Z
    expect:
      silent_devices: [{device: pump, last_seen: 2025-01-15T08:01:00.000Z}]
