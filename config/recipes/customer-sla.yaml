# yaml-language-server: $schema=../schemas/patterns.schema.json
# A ticket that gets no reply within the time that its customer's contract allows.
streams:
  tickets: {time: ts}
  replies: {time: ts}
tables:
  contracts: {topic: contracts, key: customer, fields: {reply_within: duration}}
patterns:
  - |
    PATTERN sla_missed := Ticket SEQ NOT Reply FOR LOOKUP(contracts, Ticket.customer).reply_within UP TO 3 DAYS
    FROM tickets AS Ticket, replies AS Reply
    PARTITION BY (Ticket.id, Reply.ticket) AS ticket
    SELECT ticket, Ticket.customer, TIME(Ticket) AS opened
    INTO missed_slas
tests:
  - name: the same reply is late for one customer and in time for the others
    tables:
      contracts: [{customer: acme, reply_within: 1h}, {customer: bolt, reply_within: 8h}]
    given:
      - tickets: {ts: 2025-01-15T08:00:00Z, id: 1, customer: acme}
      - tickets: {ts: 2025-01-15T08:00:00Z, id: 2, customer: bolt}
      - tickets: {ts: 2025-01-15T08:00:00Z, id: 3, customer: cask}
      - tickets: {ts: 2025-01-15T08:00:00Z, id: 4, customer: cask}
      - replies: {ts: 2025-01-15T10:00:00Z, ticket: 1}
      - replies: {ts: 2025-01-15T10:00:00Z, ticket: 2}
      - replies: {ts: 2025-01-17T10:00:00Z, ticket: 3}
    expect:
      missed_slas:
        - {ticket: 1, customer: acme, opened: 2025-01-15T08:00:00Z}
        - {ticket: 4, customer: cask, opened: 2025-01-15T08:00:00Z}
