# yaml-language-server: $schema=../schemas/patterns.schema.json
# One address that fails to log in as five different users within ten minutes.
streams:
  logins: {time: ts}
patterns:
  - |
    PATTERN password_spray := Fail[5+]
    FROM logins AS Fail
    PARTITION BY ip
    WHERE Fail.result = 'fail'
    HAVING COUNT(DISTINCT Fail.user) >= 5
    WITHIN 10 MINUTES
    SUPPRESS FOR 1 HOUR
    SELECT ip, LIST(DISTINCT Fail.user) AS users
    LABELS {severity: 'high', technique: 'T1110.003'}
    INTO sprays
tests:
  - name: the fifth user raises one alert, with its labels
    given:
      - logins: {ts: 2025-01-15T08:00:00Z, ip: 203.0.113.9, user: ada, result: fail}
      - logins: {ts: 2025-01-15T08:01:00Z, ip: 203.0.113.9, user: bo, result: fail}
      - logins: {ts: 2025-01-15T08:02:00Z, ip: 203.0.113.9, user: ada, result: fail}
      - logins: {ts: 2025-01-15T08:03:00Z, ip: 203.0.113.9, user: cy, result: fail}
      - logins: {ts: 2025-01-15T08:04:00Z, ip: 203.0.113.9, user: di, result: fail}
      - logins: {ts: 2025-01-15T08:05:00Z, ip: 203.0.113.9, user: ed, result: fail}
      - logins: {ts: 2025-01-15T08:06:00Z, ip: 203.0.113.9, user: flo, result: fail}
    expect:
      sprays:
        - key: 203.0.113.9
          headers: {sequela.label.severity: high, sequela.label.technique: T1110.003}
          value: {ip: 203.0.113.9, users: [ada, bo, cy, di, ed]}
  - name: one user who keeps mistyping is no spray
    given:
      - logins: {ts: 2025-01-15T09:00:00Z, ip: 192.0.2.7, user: ada, result: fail}
      - logins: {ts: 2025-01-15T09:01:00Z, ip: 192.0.2.7, user: ada, result: fail}
      - logins: {ts: 2025-01-15T09:02:00Z, ip: 192.0.2.7, user: ada, result: fail}
      - logins: {ts: 2025-01-15T09:03:00Z, ip: 192.0.2.7, user: ada, result: fail}
      - logins: {ts: 2025-01-15T09:04:00Z, ip: 192.0.2.7, user: ada, result: fail}
    expect:
      sprays: []
