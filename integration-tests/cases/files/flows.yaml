# Components mean the same however they are fused.
streams:
  a: {time: t}
  b: {time: t}
  c: {time: t}
  d: {time: t}
  e: {time: t}
composites:
  at_least:
    parameters: {limit: integer}
    inputs: in
    outputs: in
    flow:
      - transformer: {from: in, where: v >= $limit}
  tenant:
    parameters: {id: string, regions: [string], topic: string, quiet: {type: duration, default: 1s}}
    flow:
      - source: d
      - transformer: {from: d, where: tenant = $id AND region IN $regions}
      - pattern: PATTERN first := D FROM d AS D PARTITION BY region SUPPRESS FOR $quiet SELECT D.t INTO firsts
      - sink: {from: firsts, into: $topic}
flow:
  - source: a
  - transformer: {from: a, where: v > 0 OR forced -- a remark}
  - splitter: {from: a, into: {big: v > 10, odd: v % 2 = 1, all: }}
  - mixer: {from: [big, odd], into: twice}
  - sink: twice
  - transformer: {from: all, select: "t, COUNT(Event) OVER 1h AS seen"}
  - sink: {from: all, into: counted}

  - source: b
  - composite: {use: at_least, as: five, with: {limit: 5}, from: b, into: b}
  - composite: {use: at_least, as: two, with: {limit: 2}, from: b, into: b}
  - sink: {from: b, into: high}

  - source: c
  - splitter: {from: c, into: [x, y]}
  - pattern: PATTERN both := X AND Y FROM x AS X, y AS Y PARTITION BY k WITHIN 1s SELECT X.t AS x, Y.t AS y INTO pairs
  - sink: pairs

  - composite: {use: tenant, as: sly, with: {id: "x' OR 'a' = 'a", regions: [eu], topic: sly_out}}
  - composite: {use: tenant, as: bond, with: {id: 007, regions: [eu, no], topic: bond_out, quiet: 1m}}

  - source: {from: e, into: one}
  - source: {from: e, into: other}
  - transformer: {from: one, select: "'one' AS was"}
  - transformer: {from: other, where: user = 'ADA'}
  - transformer: {from: other, partition_by: LOWER(user) AS user, select: user}
  - renamer: {one: other, other: one}
  - sink: one
  - sink: other
tests:
  - name: a splitter feeds every output that fits, and OVER sees only what passed the filter
    given: [a: {t: 1, v: 11}, a: {t: 2, v: -3}, a: {t: 3, v: 2}]
    expect:
      twice: [{t: 1, v: 11}, {t: 1, v: 11}]
      counted: [{t: 1, seen: 1}, {t: 3, seen: 2}]
  - name: each use of a composite has its own arguments
    given: [b: {t: 1, v: 3}, b: {t: 2, v: 5}]
    expect:
      high: [{t: 2, v: 5}]
  - name: copies of a stream are separate streams
    given: [c: {t: 1, k: 1}]
    expect:
      pairs: [{x: 1, y: 1}]
  - name: a parameter is a value
    given:
      - d: {t: 1000, tenant: "007", region: "no"}
      - d: {t: 5000, tenant: "007", region: "no"}
      - d: {t: 6000, tenant: "007", region: us}
      - d: {t: 7000, tenant: x, region: eu}
      - d: {t: 8000, tenant: "x' OR 'a' = 'a", region: eu}
    expect:
      bond_out: [{t: 1000}]
      sly_out: [{t: 8000}]
  - name: a key doesn't reach back into an earlier filter, and names can be swapped
    given: [e: {t: 1, user: ADA}]
    expect:
      one: [{user: ada}]
      other: [{was: one}]
