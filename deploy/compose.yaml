# Kafka, workers and their monitoring on one machine. Every port is published on loopback only.
#
#   export TAXASTREAM_TOKEN=$(openssl rand -hex 16) GRAFANA_PASSWORD=...
#   docker compose -f deploy/compose.yaml up --scale classify=4
#   taxastream feed RUN_DIR --broker 127.0.0.1:9092
name: taxastream

x-worker: &worker
  build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    kafka: {condition: service_healthy}
  environment:
    TAXASTREAM_BROKER: kafka:19092
    TAXASTREAM_HOST: 0.0.0.0
    TAXASTREAM_PORT: 8000
    TAXASTREAM_TOKEN: ${TAXASTREAM_TOKEN:?set it to a secret for Prometheus to show the workers}
    TAXASTREAM_LOG_FORMAT: json
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 15s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 12
      KAFKA_MESSAGE_MAX_BYTES: 33554432
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  classify:
    <<: *worker
    command: [worker, --role, classify, --threads, "1"]

  # Each survey worker needs a volume of its own, so copy this service to add one, and name it in prometheus.yml.
  survey:
    <<: *worker
    command: [worker, --role, survey, --out, /out, --alertmanager, "http://alertmanager:9093"]
    volumes: ["out:/out"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [token]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro", "alertmanager:/alertmanager"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's admin}
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/taxastream.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/taxastream.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/taxastream.json:ro

secrets:
  token: {environment: TAXASTREAM_TOKEN}

volumes:
  alertmanager:
  kafka:
  out:
  prometheus:
