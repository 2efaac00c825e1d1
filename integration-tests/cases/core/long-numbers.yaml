# Digits that a float has no room for, wherever they are written.
streams:
  plain: {time: ts, fields: {amount: decimal, parts: decimal, order.total: decimal}}
  wrapped: {time: ts, fields: {body: json, body.amount: decimal}}
  listed: {time: ts, unnest: items, fields: {amount: decimal}}
  raw: {time: ts}
tables:
  owners:
    key: id
    fields: {cap: decimal}
    rows:
      - {id: 123456789012345678901234567891, cap: 0.10000000000000000001}
      - {id: 123456789012345678901234567892, cap: 2}
patterns:
  - PATTERN fields := P FROM plain AS P SELECT P.amount, P.parts, P.order.total, P.other = 0.1 AS is_float INTO fields
  - PATTERN whole := P FROM plain AS P SELECT P.* INTO whole
  - PATTERN in_text := W FROM wrapped AS W SELECT W.body.amount INTO amounts
  - PATTERN in_list := L FROM listed AS L SELECT L.amount INTO amounts
  - PATTERN owned := R FROM raw AS R SELECT R.*, LOOKUP(owners, R.id).cap AS cap INTO owned
  - |
    PATTERN casts := R FROM raw AS R WHERE R.id IN (123456789012345678901234567891, -9223372036854775809)
    SELECT CAST(R.id AS STRING) AS text, CAST(0.10000000000000000001 AS DECIMAL) * 3 AS thrice,
      CAST('9007199254740993.9' AS INTEGER) AS cut, CAST(1234.5 AS DECIMAL(3)) AS kept,
      CAST(CAST('1736928000000.0005' AS DECIMAL) AS TIMESTAMP) AS moment
    INTO casts
tests:
  - name: a declared field keeps its digits, and other fractions are floats
    given:
      - plain: {ts: 1, amount: 1234567890123456.78, parts: [0.10000000000000000001, "2.50"], order: {total: 1234567890123456.79}, other: 0.10000000000000000001}
      - plain: {ts: 2, order.total: 1234567890123456.77}
    expect:
      fields:
        - {amount: 1234567890123456.78, parts: [0.10000000000000000001, 2.5], total: 1234567890123456.79, is_float: true}
        - {amount: null, parts: null, total: 1234567890123456.77, is_float: null}
      whole:
        - {ts: 1, amount: 1234567890123456.78, parts: [0.10000000000000000001, 2.5], order: {total: 1234567890123456.79}, other: 0.1}
        - {ts: 2, order.total: 1234567890123456.77}
  - name: so it does in JSON inside a string, and in a list
    given:
      - wrapped: {ts: 1, body: '{"amount": 1234567890123456.78}'}
      - listed: {items: [{ts: 1, amount: 1234567890123456.79}]}
    expect:
      amounts: [{amount: 1234567890123456.78}, {amount: 1234567890123456.79}]
  - name: long ids find their own rows, and pass through unchanged
    given:
      - raw: {ts: 1, id: 123456789012345678901234567891}
      - raw: {ts: 2, id: 123456789012345678901234567892}
    expect:
      owned:
        - {ts: 1, id: 123456789012345678901234567891, cap: 0.10000000000000000001}
        - {ts: 2, id: 123456789012345678901234567892, cap: 2}
      casts:
        - {text: "123456789012345678901234567891", thrice: 0.30000000000000000003, cut: 9007199254740993, kept: 1235, moment: "2025-01-15T08:00:00.000001Z"}
