# The patterns that are sent through the API, so that only the catalog topic holds them.
patterns:
  - |
    PATTERN sent := A NEXT B FROM payments AS A, payments AS B PARTITION BY customer
    WHERE A.amount < 300 AND B.amount > 700 WITHIN 20s
    SELECT customer, A.ts AS small, B.ts AS large INTO alerts
