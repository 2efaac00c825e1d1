# Redpanda with its schema registry, sequela and Prometheus, for trying things on one machine.
# docs/deploy.md shows how to raise a first alert.
name: sequela

services:
  redpanda:
    image: docker.io/redpandadata/redpanda:v25.1.1
    command:
      - redpanda
      - start
      - --mode=dev-container
      - --smp=1
      - --kafka-addr=inside://0.0.0.0:9092,outside://0.0.0.0:19092
      - --advertise-kafka-addr=inside://redpanda:9092,outside://localhost:19092
      - --schema-registry-addr=0.0.0.0:8081
    ports: ["127.0.0.1:19092:19092", "127.0.0.1:8081:8081"]
    healthcheck:
      test: [CMD-SHELL, "rpk cluster health | grep -E 'Healthy:.+true'"]
      interval: 2s
      retries: 60

  sequela:
    build: {context: .., dockerfile: docker/Dockerfile}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    environment:
      SEQUELA__HTTP__TOKEN: ${SEQUELA_TOKEN:?set SEQUELA_TOKEN to a password for the console}
    volumes:
      - ./sequela.yaml:/etc/sequela/sequela.yaml:ro
      - ./patterns:/etc/sequela/patterns:ro
      # State past limits.memory goes here, since the root is read-only.
      - /tmp
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      redpanda: {condition: service_healthy}

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/sequela/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
