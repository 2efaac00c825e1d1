# yaml-language-server: $schema=../schemas/patterns.schema.json
# Passes each message on once, dropping repeats of its id for an hour.
streams:
  messages: {time: ts}
patterns:
  - |
    PATTERN de_duplication := M
    FROM messages AS M
    PARTITION BY id
    SUPPRESS FOR 1 HOUR
    SELECT M.*
    INTO unique_messages
tests:
  - name: a repeat is dropped within the hour, and passed after it
    given:
      - messages: {ts: 2025-01-15T08:00:00Z, id: m1, attempt: 1}
      - messages: {ts: 2025-01-15T08:00:05Z, id: m1, attempt: 2}
      - messages: {ts: 2025-01-15T08:00:09Z, id: m2, attempt: 1}
      - messages: {ts: 2025-01-15T09:00:00Z, id: m1, attempt: 3}
    compare: listed_fields
    expect:
      unique_messages: [{id: m1, attempt: 1}, {id: m2, attempt: 1}, {id: m1, attempt: 3}]
