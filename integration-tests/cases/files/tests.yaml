# What a test can say about its records and tables.
streams:
  binary: {format: avro, time: t}
  headed: {time: {header: sent, unit: s}}
  payments: {time: t}
  alarms: {topic: ops.alarms}
tables:
  limits: {file: limits.csv, key: customer}
  blocked: {topic: blocked-customers}
patterns:
  - PATTERN stamped := R FROM bare AS R SELECT TIME(R) AS at, KEY(R) AS key, HEADER(R, 'h') AS h, OFFSET(R) AS n INTO stamps
  - PATTERN decoded := B FROM binary AS B SELECT B.v INTO PRINT
  - PATTERN sent := H FROM headed AS H SELECT TIME(H) AS at INTO KAFKA(topic ops.alarms)
  - |
    PATTERN stopped := P FROM payments AS P
    WHERE P.amount > LOOKUP(limits, P.customer).cap OR LOOKUP(blocked, P.customer) IS NOT NULL
    SELECT customer INTO stopped
tests:
  - name: a record has a timestamp, and may have a key and headers
    given:
      - bare: {}
      - {bare: {}, at: 2025-01-15T08:00:00Z, key: k1, headers: {h: 007}}
      - bare: {}
    expect:
      stamps:
        - {at: 1970-01-01T00:00:00Z, key: null, h: null, n: 0}
        - {at: 2025-01-15T08:00:00Z, key: k1, h: "007", n: 1}
        - {at: 2025-01-15T08:00:00.001Z, key: null, h: null, n: 2}
  - name: records of any format are plain YAML, and those from until on are left out
    given: [binary: {t: 1, v: 1}, binary: {v: unreadable}, binary: {t: 2, v: 2}]
    until: 2
    expect:
      PRINT: [{v: 1}]
  - name: a sink goes by its stream's name or its topic's
    given: [{headed: {}, headers: {sent: 60}}]
    expect:
      alarms: [{at: 1970-01-01T00:01:00.000Z}]
      ops.alarms: [{at: 1970-01-01T00:01:00.000Z}]
  - name: a file's table is loaded, and a topic's is empty
    given: [payments: {t: 1, customer: c1, amount: 150}, payments: {t: 2, customer: c2, amount: 150}]
    expect:
      stopped: [{customer: c1}]
  - name: a test's rows stand in for both
    tables:
      limits: [{customer: c1, cap: 200}]
      blocked: {c2: {reason: fraud}}
    given: [payments: {t: 1, customer: c1, amount: 150}, payments: {t: 2, customer: c2, amount: 150}]
    expect:
      stopped: [{customer: c2}]
