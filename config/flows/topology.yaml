# yaml-language-server: $schema=../schemas/patterns.schema.json
# Four sources, three mixers, a splitter and two sinks. Card payments from the web and the shops
# are split by size. The large ones join wire transfers for review, and the small ones join refunds
# in the ledger.
streams:
  web_payments: {time: ts}
  shop_payments: {time: ts}
  wires: {time: ts}
  refunds: {time: ts}
flow:
  - source: {from: web_payments, into: web}
  - source: {from: shop_payments, into: shop}
  - mixer: {from: [web, shop], into: cards}
  - transformer: {from: cards, where: status = 'settled', select: [account, cents / 100 AS amount]}
  - source: wires
  - transformer: {from: wires, select: [sender AS account, amount]}
  - source: refunds
  - transformer: {from: refunds, select: [account, -amount AS amount]}
  - splitter:
      from: cards
      into: {large: amount >= 1000, small: amount < 1000}
  - mixer: {from: [large, wires], into: review}
  - mixer: {from: [small, refunds], into: ledger}
  - transformer:
      from: review
      partition_by: account
      select: [account, amount, COUNT(Event) OVER 1 DAY AS today]
  - transformer:
      from: ledger
      partition_by: account
      select: [account, SUM(amount) OVER 30 DAYS AS spent]
  - sink: review
  - sink: ledger
tests:
  - name: each event takes its own way
    given:
      - web_payments: {ts: 1000, account: a1, status: settled, cents: 2500}
      - web_payments: {ts: 2000, account: a1, status: declined, cents: 900000}
      - shop_payments: {ts: 3000, account: a1, status: settled, cents: 150000}
      - wires: {ts: 4000, sender: a1, amount: 7000}
      - refunds: {ts: 5000, account: a1, amount: 10}
      - shop_payments: {ts: 6000, account: a2, status: settled, cents: 450}
    expect:
      review:
        - {account: a1, amount: 1500, today: 1}
        - {account: a1, amount: 7000, today: 2}
      ledger:
        - {account: a1, spent: 25}
        - {account: a1, spent: 15}
        - {account: a2, spent: 4.5}
