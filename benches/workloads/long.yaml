streams:
  events: {time: ts}
patterns:
  - |
    PATTERN long := A SEQ B
    FROM events AS A, events AS B
    PARTITION BY id
    WHERE A.type = 'A' AND B.type = 'B' AND A.value + 750 < B.value
    WITHIN 30 DAYS
    SELECT A.ts AS a, B.ts AS b
    INTO matches
