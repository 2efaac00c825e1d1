# What the definition of each construct implies at its edges.
streams:
  e: {time: ts}
  seconds: {time: {field: t, unit: s}}
  a: {time: ts}
  b: {time: ts}
  c: {time: ts}
  calls: {time: ts}
tables:
  countries: {key: code, match: prefix, rows: [{code: 1, name: US}, {code: 1242, name: BS}]}
  threats: {key: net, match: cidr, rows: [{net: 203.0.113.0/24}]}
patterns:
  - |
    PATTERN texts := E FROM e AS E WHERE E.case = 'texts'
    SELECT TRIM(E.s) AS trimmed, TRIM(E.s, ' -') AS bare, REPLACE(E.s, '', 'x') AS same, SPLIT(E.s, '') AS whole,
           SHA256('abc') AS digest, NULLIF(E.s, E.none) AS kept, PARSE_JSON(E.json) AS parsed,
           PARSE_JSON(E.json).id = 12345678901234567890123 AS exact
    INTO texts
  - |
    PATTERN masked := E FROM e AS E WHERE E.case = 'masked'
    SELECT E.* EXCEPT (ts, case, user.password, cards.cvv), 'xxxx' AS pin INTO masked
  - PATTERN listed := E FROM e AS E WHERE ANY(E.hops, hop -> LOOKUP(threats, hop.ip) IS NOT NULL) SELECT E.ts INTO listed
  - PATTERN liked := E FROM e AS E WHERE E.case = 'like' SELECT E.s LIKE ANY ('z%', E.patterns) AS any INTO liked
  - PATTERN dialled := C FROM calls AS C SELECT LOOKUP(countries, C.number).name AS name INTO dialled
  - PATTERN weekly := S FROM seconds AS S SELECT DATE_TRUNC('week', S.t) AS week INTO weekly
  - |
    PATTERN optional := A SEQ B? SEQ C FROM a AS A, b AS B, c AS C PARTITION BY k
    WHERE C.v > B.v HAVING COALESCE(B.ok, TRUE) WITHIN 1m SELECT k, {b: B.v, c: C.v} AS both INTO optional
  - |
    PATTERN keyed := E FROM e AS E PARTITION BY case WHERE E.case = 'keyed' SELECT E.ts
    KEYED BY E.user HEADERS {took: E.millis * 1ms, tags: E.tags} LABELS {rank: 2} INTO keyed
  - PATTERN reader := K FROM keyed AS K SELECT KEY(K) AS key, HEADER(K, 'sequela.label.rank') AS rank INTO read
tests:
  - name: functions of text
    given: [{e: {ts: 1, case: texts, s: " -a b- ", json: '{"id": 12345678901234567890123, "x": 1, "x": [true]}'}}]
    expect:
      texts:
        - trimmed: "-a b-"
          bare: a b
          same: " -a b- "
          whole: [" -a b- "]
          digest: ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
          kept: " -a b- "
          parsed: {id: 12345678901234567890123, x: [true]}
          exact: true
  - name: EXCEPT finds a nested field in every spelling
    given:
      - e: {ts: 1, case: masked, pin: 1234, user: {name: ada, password: a}, user.password: b, cards: [{last: 11, cvv: 1}]}
    expect: {masked: [{pin: xxxx, user: {name: ada}, cards: [{last: 11}]}]}
  - name: each item may be looked up
    given: [{e: {ts: 1, hops: [{ip: 192.0.2.1}, {ip: 203.0.113.5}]}}, {e: {ts: 2, hops: [{ip: 192.0.2.1}]}}]
    expect: {listed: [{ts: 1}]}
  - name: the patterns of LIKE ANY may come from a list, and have three values
    given:
      - e: {ts: 1, case: like, s: abc, patterns: [null, "a%"]}
      - e: {ts: 2, case: like, s: abc, patterns: [null, "b%"]}
      - e: {ts: 3, case: like, s: abc, patterns: []}
    expect: {liked: [{any: true}, {any: null}, {any: false}]}
  - name: a number is looked up by its digits
    given: [{calls: {ts: 1, number: 12425550100}}, {calls: {ts: 2, number: "12125550100"}}]
    expect: {dialled: [{name: BS}, {name: US}]}
  - name: DATE_TRUNC reads the time field by its unit
    given: [{seconds: {t: 1736956800}}]
    expect: {weekly: [{week: 2025-01-13T00:00:00Z}]}
  - name: WHERE and the order decide whether an optional step could be bound, and HAVING doesn't
    given:
      - a: {ts: 1, k: too large}
      - a: {ts: 1, k: simultaneous}
      - a: {ts: 1, k: dropped}
      - b: {ts: 1, k: simultaneous, v: 1}
      - b: {ts: 2, k: too large, v: 9}
      - b: {ts: 2, k: dropped, v: 1, ok: false}
      - c: {ts: 3, k: too large, v: 5}
      - c: {ts: 3, k: simultaneous, v: 5}
      - c: {ts: 3, k: dropped, v: 5}
    expect: {optional: [{k: too large, both: {b: null, c: 5}}, {k: simultaneous, both: {b: null, c: 5}}]}
  - name: a null key and a null header are left out, and a reader sees the others
    given: [{e: {ts: 1, case: keyed, user: ada, millis: 1500, tags: [x]}}, {e: {ts: 2, case: keyed}}]
    expect:
      keyed:
        - {key: ada, headers: {took: 1500ms, tags: '["x"]', sequela.label.rank: "2"}, value: {ts: 1}}
        - {key: null, headers: {sequela.label.rank: "2"}, value: {ts: 2}}
      read: [{key: ada, rank: "2"}, {key: null, rank: "2"}]
