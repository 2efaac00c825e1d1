streams:
  seconds: {time: {field: t, unit: s}}
  berlin: {time: {field: t, format: "%d.%m.%Y %H:%M", zone: Europe/Berlin}}
  syslog: {time: {field: t, format: "%b %e %T", zone: UTC+8}}
  lists: {time: {field: t, zone: UTC+8}, fields: {sent: timestamp}}
  typed: {time: {field: at.t, format: "%b %e %T"}, fields: {at.t: timestamp}}
patterns:
  - |
    PATTERN seconds := A FROM seconds AS A WHERE HOUR(A.t) = 8
    SELECT WEEKDAY(A.t) AS day, HOUR(A.t, 'UTC+8') AS east, HOUR(A.t, A.zone) AS own, CAST(A.t AS TIMESTAMP) AS at
    INTO by_seconds
  - PATTERN berlin := A FROM berlin AS A SELECT HOUR(A.t) AS written, HOUR(A.t, 'UTC') AS utc INTO by_berlin
  - PATTERN syslog := A FROM syslog AS A SELECT WEEKDAY(A.t) AS day, TIME(A) AS at INTO by_syslog
  - PATTERN lists := A FROM lists AS A SELECT HOUR(A.t) AS written, A.sent, CAST(A.go AS TIMESTAMP) AS go INTO by_lists
  - PATTERN typed := A FROM typed AS A SELECT A.* INTO by_typed
  - |
    PATTERN last := A+ SEQ B FROM seconds AS A, seconds AS B PARTITION BY id WHERE A.n > 0 AND B.n = 0 WITHIN 2 HOURS
    SELECT HOUR(FIRST(A.t)) AS first, HOUR(MAX(A.t)) AS last INTO by_last
tests:
  - name: functions read the time field by its unit
    given:
      - seconds: {t: 1736928000, zone: "GMT-03:30"}
    expect: {by_seconds: [{day: 3, east: 16, own: 4, at: "2025-01-15T08:00:00.000Z"}]}
  - name: and by its zone only when they are given a zone
    given:
      - berlin: {t: "15.01.2025 09:00"}
    expect: {by_berlin: [{written: 9, utc: 8}]}
  - name: a missing year is the nearest to the record's timestamp
    given:
      - {syslog: {t: "Jan  1 00:00:01"}, at: "2024-12-31T16:00:00Z"}
    expect: {by_syslog: [{day: 3, at: "2024-12-31T16:00:01.000Z"}]}
  - name: other fields may be spelt as time fields are
    given:
      - lists: {t: [2025, 1, 15, 16, 0], sent: [2025, 1, 15, 7, 0], go: "2025-01-15 09:00:00 +0100 CET"}
    expect: {by_lists: [{written: 16, sent: "2025-01-15T07:00:00.000Z", go: "2025-01-15T08:00:00.000Z"}]}
  - name: a time field that is declared a timestamp is the event's time
    given:
      - {typed: {at: {t: "Dec 31 23:00:00"}}, at: "2025-01-01T00:00:00Z"}
    expect: {by_typed: [{at: {t: "2024-12-31T23:00:00.000Z"}}]}
  - name: functions see through an aggregate that picks one time
    given:
      - seconds: {t: 1736931600, id: 1, n: 1}
      - seconds: {t: 1736935200, id: 1, n: 2}
      - seconds: {t: 1736935201, id: 1, n: 0}
    expect: {by_last: [{first: 9, last: 10}]}
