# yaml-language-server: $schema=../schemas/patterns.schema.json
# Each order ends in one status: all its parcels shipped, or overdue after seven days.
streams:
  orders: {time: ts}
  parcels: {time: ts}
flow:
  - source: orders
  - source: parcels
  - pattern: |
      PATTERN all_shipped := Order SEQ Parcel+
      FROM orders AS Order, parcels AS Parcel
      PARTITION BY order_id
      HAVING COUNT(Parcel) = Order.to_ship
      WITHIN 7 DAYS
      SELECT order_id, 'all shipped' AS status, COUNT(Parcel) AS parcels
      INTO shipped
    keep: true
  - pattern: |
      PATTERN overdue := Order SEQ Parcel* SEQ NOT More
      FROM orders AS Order, parcels AS Parcel, parcels AS More
      PARTITION BY order_id
      HAVING COUNT(Parcel) < Order.to_ship
      WITHIN 7 DAYS
      SELECT order_id, 'overdue' AS status, COUNT(Parcel) AS parcels
      INTO overdue
  - mixer: {from: [shipped, overdue], into: order_status}
  - sink: order_status
tests:
  - name: shipped in full, shipped in part, and not shipped at all
    given:
      - orders: {ts: 2025-01-01T09:00:00Z, order_id: 1, to_ship: 2}
      - orders: {ts: 2025-01-01T10:00:00Z, order_id: 2, to_ship: 2}
      - orders: {ts: 2025-01-01T11:00:00Z, order_id: 3, to_ship: 1}
      - parcels: {ts: 2025-01-02T09:00:00Z, order_id: 1}
      - parcels: {ts: 2025-01-03T09:00:00Z, order_id: 2}
      - parcels: {ts: 2025-01-04T09:00:00Z, order_id: 1}
      - parcels: {ts: 2025-01-09T09:00:00Z, order_id: 2}
    expect:
      order_status:
        - {order_id: 1, status: all shipped, parcels: 2}
        - {order_id: 2, status: overdue, parcels: 1}
        - {order_id: 3, status: overdue, parcels: 0}
  - name: an order is not overdue on its sixth day
    given:
      - orders: {ts: 2025-01-01T09:00:00Z, order_id: 1, to_ship: 1}
    until: 2025-01-07T09:00:00Z
    expect:
      order_status: []
