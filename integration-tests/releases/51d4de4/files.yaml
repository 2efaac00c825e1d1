# The patterns that an upgrade must carry over: one for each kind of state. Their events come from
# `workload.rs`. Each needs a PARTITION BY, since events without a key end the test.
streams:
  orders: {topic: APP.orders, time: ts, lateness: 2s, idle_after: never}
  payments: {topic: APP.payments, time: ts, lateness: 2s, idle_after: never}
  readings: {topic: APP.readings, time: ts, lateness: 2s, idle_after: never, key: device}
  unpaid: {topic: APP.unpaid}
  alerts: {topic: APP.alerts}
patterns:
  - |
    PATTERN joined := O SEQ P FROM orders AS O, payments AS P PARTITION BY customer
    WHERE P.amount > O.amount + 400 WITHIN 10s
    SELECT customer, O.ts AS ordered, P.ts AS paid INTO alerts
  - |
    PATTERN deadline := O SEQ NOT P FOR 8s FROM orders AS O, payments AS P PARTITION BY customer
    WHERE P.amount > 800 SELECT customer, O.ts AS unpaid, O.amount % 3 AS shelf INTO unpaid
  - |
    PATTERN chained := A NEXT B FROM unpaid AS A, unpaid AS B PARTITION BY shelf WITHIN 20s
    SELECT shelf, A.unpaid AS earlier, B.unpaid AS later INTO alerts
  - |
    PATTERN suppressed := P FROM payments AS P PARTITION BY customer SUPPRESS FOR 15s
    SELECT customer, P.ts AS reminded INTO alerts
  - |
    PATTERN consumed := O[4+] FROM orders AS O PARTITION BY customer WITHIN 20s CONSUMING ALL
    SELECT customer, LIST(O.amount) AS amounts INTO alerts
  - |
    PATTERN rolling := P FROM payments AS P PARTITION BY customer
    WHERE P.amount > AVG(P.amount) OVER 20s EXCLUDING CURRENT
    SELECT customer, P.ts AS unusual, SUM(P.amount) OVER 20s AS spent INTO alerts
  - |
    PATTERN tumbling := O+ FROM orders AS O PARTITION BY customer WITHIN TUMBLING 25s
    SELECT customer, WINDOW_START AS start, COUNT(O) AS orders, SUM(O.amount) AS total INTO alerts
  - |
    PATTERN declared_key := Low NEXT High FROM readings AS Low, readings AS High PARTITION BY device
    WHERE Low.level < 30 AND High.level > 70 WITHIN 20s
    SELECT device, Low AS low, High.level AS high INTO alerts
  - |
    PATTERN float_key := O SEQ P FROM orders AS O, payments AS P PARTITION BY rate
    WHERE P.amount > O.amount + 400 AND O.serial > 9223372036854775808 WITHIN 10s
    SELECT rate, O.ts AS quoted, P.ts AS settled INTO alerts
  - |
    PATTERN decimal_key := O SEQ P FROM orders AS O, payments AS P
    PARTITION BY CAST(price AS DECIMAL) AS cost
    WHERE CAST(P.amount AS NUMERIC) > O.amount + 500 WITHIN 10s
    SELECT cost, O.ts AS priced, P.ts AS charged INTO alerts
  - |
    PATTERN decimal_mark := P FROM payments AS P PARTITION BY CAST(price AS DECIMAL) AS cost
    SUPPRESS FOR 15s SELECT cost, P.ts AS repeated INTO alerts
