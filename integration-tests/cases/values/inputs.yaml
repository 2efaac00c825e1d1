streams:
  log: {format: text, parse: '^(?P<ts>\d+) (?P<user>\S+)', time: ts, encoding: windows-1252, key_format: long}
  changes: {time: ts, connect: true}
patterns:
  - PATTERN lines := L FROM log AS L SELECT L.user, L.line, KEY(L) AS id INTO lines
  - PATTERN rows := C FROM changes AS C SELECT KEY(C).id AS id, C.amount INTO rows
  - PATTERN levels := C FROM changes AS C WHERE C.log.level = 'error' SELECT C.log.level AS `log.level` INTO levels
  - PATTERN chained := L FROM levels AS L SELECT L.log.level INTO chained
tests:
  - name: a line is given as text or as its field, in UTF-8 whatever the topic's encoding
    given:
      - {log: 1 zoë left, key: 1234}
      - log: {line: 2 ada}
    expect: {lines: [{user: zoë, line: 1 zoë left, id: 1234}, {user: ada, line: 2 ada, id: null}]}
  - name: Connect's envelope is taken off the value and the key
    given:
      - key: {schema: null, payload: {id: 42}}
        changes:
          schema:
            type: struct
            fields: [{field: amount, type: bytes, name: org.apache.kafka.connect.data.Decimal, parameters: {scale: "2"}}]
          payload: {ts: 1, amount: Ag0=}
    expect: {rows: [{id: 42, amount: 5.25}]}
  - name: a dotted name is found in another pattern's match too
    given:
      - changes: {ts: 1, log.level: error}
    expect: {chained: [{level: error}]}
