# yaml-language-server: $schema=../schemas/patterns.schema.json
# An alert when a disk has been over 90% for five minutes, and another when it is back under 80%.
streams:
  disks: {time: ts}
patterns:
  - |
    PATTERN disk_firing := Full SEQ NOT Better FOR 5 MINUTES
    FROM disks AS Full, disks AS Better, disks AS Fine
    PARTITION BY host
    WHERE Full.used > 90 AND Better.used <= 90 AND Fine.used < 80
    SUPPRESS FOR 1 DAY   -- a daily reminder
    RESET ON Fine
    SELECT host, 'firing' AS status, TIME(Full) AS since
    KEYED BY CONCAT('disk/', host)
    INTO disks_firing, pages
  - |
    PATTERN disk_resolved := Alert NEXT Fine
    FROM disks_firing AS Alert, disks AS Fine
    PARTITION BY host
    WHERE Fine.used < 80
    WITHIN 7 DAYS
    CONSUMING ALL   -- one answer to an alert and its reminders
    SELECT host, 'resolved' AS status, TIME(Fine) AS since
    KEYED BY CONCAT('disk/', host)
    INTO pages
tests:
  - name: a spike is silent, and an incident fires once and is resolved once
    given:
      - disks: {ts: 2025-01-15T08:00:00Z, host: db1, used: 95}
      - disks: {ts: 2025-01-15T08:02:00Z, host: db1, used: 70}
      - disks: {ts: 2025-01-15T08:10:00Z, host: db1, used: 93}
      - disks: {ts: 2025-01-15T08:14:00Z, host: db1, used: 96}
      - disks: {ts: 2025-01-15T08:20:00Z, host: db1, used: 85}
      - disks: {ts: 2025-01-15T08:30:00Z, host: db1, used: 60}
      - disks: {ts: 2025-01-15T08:40:00Z, host: db1, used: 55}
    expect:
      pages:
        - {key: disk/db1, value: {host: db1, status: firing, since: 2025-01-15T08:10:00Z}}
        - {key: disk/db1, value: {host: db1, status: resolved, since: 2025-01-15T08:30:00Z}}
