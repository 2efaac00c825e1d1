# yaml-language-server: $schema=../schemas/patterns.schema.json
# Items put in a cart, and then an hour with neither a checkout nor another item.
streams:
  cart_events: {time: ts}
patterns:
  - |
    PATTERN abandoned_cart := Add+ SEQ NOT Activity FOR 1 HOUR
    FROM cart_events AS Add, cart_events AS Activity, cart_events AS Checkout
    PARTITION BY customer
    WHERE Add.action = 'add' AND Checkout.action = 'checkout'
    WITHIN 1 DAY
    CONSUMING ALL
    RESET ON Checkout
    SELECT customer, LIST(Add.item) AS items
    INTO abandoned_carts
tests:
  - name: one reminder lists what was added since the last checkout
    given:
      - cart_events: {ts: 2025-01-15T08:00:00Z, customer: c1, action: add, item: kettle}
      - cart_events: {ts: 2025-01-15T08:05:00Z, customer: c1, action: checkout}
      - cart_events: {ts: 2025-01-15T09:00:00Z, customer: c1, action: add, item: tea}
      - cart_events: {ts: 2025-01-15T09:10:00Z, customer: c1, action: add, item: cups}
    expect:
      abandoned_carts: [{customer: c1, items: [tea, cups]}]
  - name: a checkout within the hour needs no reminder
    given:
      - cart_events: {ts: 2025-01-15T08:00:00Z, customer: c1, action: add, item: kettle}
      - cart_events: {ts: 2025-01-15T08:59:00Z, customer: c1, action: checkout}
    expect:
      abandoned_carts: []
