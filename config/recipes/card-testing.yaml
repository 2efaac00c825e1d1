# yaml-language-server: $schema=../schemas/patterns.schema.json
# A tiny charge that proves a stolen card, and directly after it a large one.
streams:
  charges: {time: ts, fields: {amount: decimal}}
patterns:
  - |
    PATTERN card_testing := Probe NEXT Big
    FROM charges AS Probe, charges AS Big
    PARTITION BY card
    WHERE Probe.amount < 1
    HAVING Big.amount > 500   -- in WHERE, this would skip over the charges in between
    WITHIN 10 MINUTES
    SELECT card, Probe.amount AS probe, Big.amount AS big
    INTO tested_cards
tests:
  - name: the very next charge is large
    given:
      - charges: {ts: 1000, card: c1, amount: "0.50"}
      - charges: {ts: 9000, card: c1, amount: "899.00"}
    expect:
      tested_cards: [{card: c1, probe: 0.5, big: 899}]
  - name: an ordinary charge in between clears the card
    given:
      - charges: {ts: 1000, card: c1, amount: 0.5}
      - charges: {ts: 5000, card: c1, amount: 25}
      - charges: {ts: 9000, card: c1, amount: 899}
    expect:
      tested_cards: []
