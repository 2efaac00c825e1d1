application_id: example
kafka: {bootstrap_servers: "redpanda:9092"}
schema_registry: {url: "http://redpanda:8081"}
patterns: patterns
