# yaml-language-server: $schema=../schemas/patterns.schema.json
# A request that takes over three times the median of its service's last hundred.
streams:
  requests: {time: ts}
patterns:
  - |
    PATTERN slow_request := R
    FROM requests AS R
    PARTITION BY service
    WHERE COUNT(R) OVER 1 HOUR EXCLUDING CURRENT >= 4
      AND R.millis > 3 * MEDIAN(R.millis) OVER 1 HOUR LAST 100 EXCLUDING CURRENT
    SELECT service, R.millis, MEDIAN(R.millis) OVER 1 HOUR LAST 100 EXCLUDING CURRENT AS usual
    INTO slow_requests
tests:
  - name: one spike doesn't hide the next
    given:
      - requests: {ts: 2025-01-15T08:00:00Z, service: cart, millis: 20}
      - requests: {ts: 2025-01-15T08:01:00Z, service: cart, millis: 90}
      - requests: {ts: 2025-01-15T08:02:00Z, service: cart, millis: 22}
      - requests: {ts: 2025-01-15T08:03:00Z, service: cart, millis: 24}
      - requests: {ts: 2025-01-15T08:04:00Z, service: cart, millis: 5000}
      - requests: {ts: 2025-01-15T08:05:00Z, service: cart, millis: 100}
      - requests: {ts: 2025-01-15T08:06:00Z, service: cart, millis: 30}
    expect:
      slow_requests: [{service: cart, millis: 5000, usual: 23}, {service: cart, millis: 100, usual: 24}]
