# yaml-language-server: $schema=../schemas/patterns.schema.json
# An order with no payment within fifteen minutes. The alert comes from a timer, at the deadline.
streams:
  orders: {time: ts}
  payments: {time: ts}
patterns:
  - |
    PATTERN order_not_paid := Order SEQ NOT Payment
    FROM orders AS Order, payments AS Payment
    PARTITION BY (Order.id, Payment.order_id) AS order_id
    WITHIN 15 MINUTES
    SELECT order_id, Order.total, TIME(Order) AS placed
    INTO unpaid_orders
tests:
  - name: a payment at the deadline is in time, and a later one is not
    given:
      - orders: {ts: 2025-01-15T08:00:00Z, id: 1, total: 30}
      - orders: {ts: 2025-01-15T08:00:00Z, id: 2, total: 45}
      - payments: {ts: 2025-01-15T08:15:00Z, order_id: 1}
      - payments: {ts: 2025-01-15T08:15:01Z, order_id: 2}
    expect:
      unpaid_orders: [{order_id: 2, total: 45, placed: 2025-01-15T08:00:00.000Z}]
  - name: nothing is said before the deadline
    given:
      - orders: {ts: 2025-01-15T08:00:00Z, id: 1, total: 30}
    until: 2025-01-15T08:14:00Z
    expect:
      unpaid_orders: []
