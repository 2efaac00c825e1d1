# yaml-language-server: $schema=../schemas/patterns.schema.json
# A connection that leaves the private network for a host that is not on the list. The list is a
# compacted topic, so it changes without a restart.
streams:
  connections: {time: ts}
tables:
  allowed_hosts: {topic: allowed-hosts, key: host}
patterns:
  - |
    PATTERN allow_list := C
    FROM connections AS C
    WHERE NOT IN_CIDR(C.address, '10.0.0.0/8')
      AND LOOKUP(allowed_hosts, LOWER(C.host)) IS NULL
    SELECT C.machine, C.host
    INTO unlisted_connections
tests:
  - name: listed and private hosts pass
    tables:
      allowed_hosts: [{host: updates.example.com}]
    given:
      - connections: {ts: 1000, machine: web1, host: Updates.Example.com, address: 198.51.100.4}
      - connections: {ts: 2000, machine: web1, host: db.internal, address: 10.2.0.9}
      - connections: {ts: 3000, machine: web1, host: paste.example.net, address: 203.0.113.80}
    expect:
      unlisted_connections: [{machine: web1, host: paste.example.net}]
