# yaml-language-server: $schema=../schemas/patterns.schema.json
# Page views grouped into sessions that end after thirty minutes of silence.
streams:
  page_views: {time: ts}
patterns:
  - |
    PATTERN session_end := Last SEQ NOT More FOR 30 MINUTES
    FROM page_views AS Last, page_views AS More
    PARTITION BY visitor
    SELECT visitor
    INTO session_ends
  - |
    PATTERN session := View+ SEQ End
    FROM page_views AS View, session_ends AS End
    PARTITION BY visitor
    WITHIN 1 DAY   -- of a longer session, the last day is reported
    CONSUMING ALL
    SELECT visitor, LIST(View.page) AS pages, FIRST(TIME(View)) AS began
    INTO sessions
tests:
  - name: a pause of more than thirty minutes begins a new session
    given:
      - page_views: {ts: 2025-01-15T08:00:00Z, visitor: v1, page: home}
      - page_views: {ts: 2025-01-15T08:25:00Z, visitor: v1, page: prices}
      - page_views: {ts: 2025-01-15T08:50:00Z, visitor: v1, page: sign-up}
      - page_views: {ts: 2025-01-15T10:00:00Z, visitor: v1, page: help}
    expect:
      sessions:
        - {visitor: v1, pages: [home, prices, sign-up], began: 2025-01-15T08:00:00.000Z}
        - {visitor: v1, pages: [help], began: 2025-01-15T10:00:00.000Z}
