# yaml-language-server: $schema=../schemas/patterns.schema.json
# Page views grouped into sessions that end after thirty minutes of silence.
streams:
  page_views: {time: ts}
patterns:
  - |
    PATTERN session := View+
    FROM page_views AS View
    PARTITION BY visitor
    WITHIN SESSION 30 MINUTES UP TO 1 DAY
    SELECT visitor, LIST(View.page) AS pages, WINDOW_START AS began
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
