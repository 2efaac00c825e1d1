# yaml-language-server: $schema=../schemas/patterns.schema.json
# Three or more withdrawals that total 1,000 or more within an hour.
streams:
  withdrawals: {time: ts, fields: {amount: decimal}}
patterns:
  - |
    PATTERN velocity := W[3+]
    FROM withdrawals AS W
    PARTITION BY account
    HAVING SUM(W.amount) >= 1000
    WITHIN 1 HOUR
    CONSUMING ALL
    SELECT account, COUNT(W) AS withdrawals, SUM(W.amount) AS total
    INTO fast_spenders
tests:
  - name: the alert comes when the total is reached, and counting starts again
    given:
      - withdrawals: {ts: 2025-01-15T08:00:00Z, account: a1, amount: 300}
      - withdrawals: {ts: 2025-01-15T08:10:00Z, account: a1, amount: 300}
      - withdrawals: {ts: 2025-01-15T08:20:00Z, account: a1, amount: 300}
      - withdrawals: {ts: 2025-01-15T08:30:00Z, account: a1, amount: 200}
      - withdrawals: {ts: 2025-01-15T08:40:00Z, account: a1, amount: 900}
    expect:
      fast_spenders: [{account: a1, withdrawals: 4, total: 1100}]
  - name: cents add up exactly
    given:
      - withdrawals: {ts: 2025-01-15T08:00:00Z, account: a1, amount: 210.04}
      - withdrawals: {ts: 2025-01-15T08:10:00Z, account: a1, amount: 269.65}
      - withdrawals: {ts: 2025-01-15T08:20:00Z, account: a1, amount: 520.31}
    expect:
      fast_spenders: [{account: a1, withdrawals: 3, total: 1000}]
  - name: the same sum over a day is no alarm
    given:
      - withdrawals: {ts: 2025-01-15T08:00:00Z, account: a1, amount: 400}
      - withdrawals: {ts: 2025-01-15T12:00:00Z, account: a1, amount: 400}
      - withdrawals: {ts: 2025-01-15T18:00:00Z, account: a1, amount: 400}
    expect:
      fast_spenders: []
