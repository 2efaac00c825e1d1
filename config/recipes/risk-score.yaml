# yaml-language-server: $schema=../schemas/patterns.schema.json
# Weak signals that each add points to a user, and one alert when a day's points reach 100.
streams:
  sign_ins: {time: ts}
  downloads: {time: ts}
patterns:
  - |
    PATTERN night_sign_in := S
    FROM sign_ins AS S
    WHERE HOUR(TIME(S), 'Europe/Berlin') < 5
    SELECT S.user, 'night sign-in' AS rule, 30 AS points
    INTO signals
  - |
    PATTERN large_download := D
    FROM downloads AS D
    WHERE D.megabytes > 500
    SELECT D.user, 'large download' AS rule, 40 AS points
    INTO signals
  - |
    PATTERN risk_score := Signal+
    FROM signals AS Signal
    PARTITION BY user
    HAVING SUM(Signal.points) >= 100 AND COUNT(DISTINCT Signal.rule) >= 2
    WITHIN 1 DAY
    CONSUMING ALL
    SELECT user, SUM(Signal.points) AS score, LIST(DISTINCT Signal.rule) AS rules,
           MAX_BY(Signal.rule, Signal.points) AS worst
    INTO risky_users
tests:
  - name: points of different rules add up, and one rule alone is not enough
    given:
      - sign_ins: {ts: 2025-01-15T02:00:00Z, user: ada}
      - sign_ins: {ts: 2025-01-15T09:00:00Z, user: bo}
      - downloads: {ts: 2025-01-15T02:10:00Z, user: ada, megabytes: 900}
      - downloads: {ts: 2025-01-15T02:20:00Z, user: ada, megabytes: 700}
      - downloads: {ts: 2025-01-15T09:10:00Z, user: bo, megabytes: 900}
      - downloads: {ts: 2025-01-15T09:20:00Z, user: bo, megabytes: 900}
      - downloads: {ts: 2025-01-15T09:30:00Z, user: bo, megabytes: 900}
    expect:
      risky_users: [{user: ada, score: 110, rules: [night sign-in, large download], worst: large download}]
