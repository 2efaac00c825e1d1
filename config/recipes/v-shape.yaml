# yaml-language-server: $schema=../schemas/patterns.schema.json
# A price that falls at least twice in a row and then turns up.
streams:
  quotes: {time: ts, fields: {price: decimal}}
patterns:
  - |
    PATTERN v_shape := Top NEXT Down[NEXT 2+] NEXT Up
    FROM quotes AS Top, quotes AS Down, quotes AS Up
    PARTITION BY symbol
    HAVING FIRST(Down.price) < Top.price
       AND Down[i].price < Down[i-1].price
       AND Up.price > LAST(Down.price)
    WITHIN 10 MINUTES
    CONSUMING ALL   -- the longest fall, not each of its tails
    SELECT symbol, Top.price AS top, LAST(Down.price) AS bottom, Up.price AS rebound
    INTO dips
tests:
  - name: a long fall is one dip, and a single down-tick is none
    given:
      - quotes: {ts: 1000, symbol: ACME, price: 100}
      - quotes: {ts: 2000, symbol: ACME, price: 98}
      - quotes: {ts: 3000, symbol: ACME, price: 95}
      - quotes: {ts: 4000, symbol: ACME, price: 91}
      - quotes: {ts: 5000, symbol: ACME, price: 96}
      - quotes: {ts: 6000, symbol: ACME, price: 97}
      - quotes: {ts: 7000, symbol: ACME, price: 96}
      - quotes: {ts: 8000, symbol: ACME, price: 99}
    expect:
      dips: [{symbol: ACME, top: 100, bottom: 91, rebound: 96}]
