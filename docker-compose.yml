# Postgres -> Debezium -> Kafka -> onelake-sync, watched by Prometheus and Grafana (http://localhost:3000).
# For one machine: the passwords are samples, and every port is bound to loopback. See docs/operating.md.
name: onelake-sync

x-checked: &checked
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 2m

x-postgres: &postgres postgres:17.6-alpine
x-debezium: &debezium quay.io/debezium/connect:3.6.0.Final

services:
  postgres:
    image: *postgres
    command: [postgres, -c, wal_level=logical]
    environment: { POSTGRES_USER: shop, POSTGRES_PASSWORD: shop }
    ports: ['127.0.0.1:5432:5432']
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/compose/schema.sql:/docker-entrypoint-initdb.d/schema.sql:ro
    healthcheck:
      <<: *checked
      # Over TCP, which the server that runs schema.sql does not listen on.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, shop]

  workload:
    image: *postgres
    init: true
    command: [psql, --quiet, --output=/dev/null, --file=/workload.sql]
    environment: { PGHOST: postgres, PGUSER: shop, PGPASSWORD: shop }
    volumes: ['./deploy/compose/workload.sql:/workload.sql:ro']
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, psql -tc "SELECT 1 FROM orders WHERE updated_at > now() - interval '1 minute'" | grep -q 1]

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The tests run against this broker, with short sessions and large records.
      KAFKA_MESSAGE_MAX_BYTES: 20000000
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 1000
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ['127.0.0.1:9092:9092']
    volumes: ['kafka:/var/lib/kafka/data']
    healthcheck:
      <<: *checked
      interval: 15s
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, 'kafka:19092']

  debezium:
    image: *debezium
    environment:
      BOOTSTRAP_SERVERS: kafka:19092
      GROUP_ID: debezium
      CONFIG_STORAGE_TOPIC: debezium-configs
      OFFSET_STORAGE_TOPIC: debezium-offsets
      STATUS_STORAGE_TOPIC: debezium-statuses
    ports: ['127.0.0.1:8083:8083']
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *checked
      test: [CMD, curl, -fs, 'http://debezium:8083/connectors']

  register:
    image: *debezium
    entrypoint: [curl, -fsS, --retry, '10', --retry-all-errors, -X, PUT, -H, 'Content-Type: application/json']
    command: [--data, '@/debezium.json', 'http://debezium:8083/connectors/shop/config']
    volumes: ['./deploy/compose/debezium.json:/debezium.json:ro']
    depends_on:
      debezium: { condition: service_healthy }

  # It publishes no port, so that --scale connector=N works.
  connector:
    build: .
    command: [run, /etc/onelake-sync/connector.yaml]
    environment:
      - FABRIC_WORKSPACE
      - FABRIC_WAREHOUSE
      - FABRIC_LAKEHOUSE
      - AZURE_TENANT_ID
      - AZURE_CLIENT_ID
      - AZURE_CLIENT_SECRET
    volumes:
      - ./deploy/compose/${DESTINATION:-embedded}.yaml:/etc/onelake-sync/connector.yaml:ro
      - warehouse:/data
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      register: { condition: service_completed_successfully }
    healthcheck:
      <<: *checked
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ['127.0.0.1:9090:9090']
    volumes: ['./deploy/prometheus:/etc/prometheus:ro', 'prometheus:/prometheus']
    healthcheck:
      <<: *checked
      test: [CMD, wget, -qO, /dev/null, 'http://127.0.0.1:9090/-/ready']

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_ANALYTICS_REPORTING_ENABLED: 'false'
      GF_ANALYTICS_CHECK_FOR_UPDATES: 'false'
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: 'false'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/onelake-sync.json
    ports: ['127.0.0.1:3000:3000']
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *checked
      test: [CMD, wget, -qO, /dev/null, 'http://127.0.0.1:3000/api/health']

volumes:
  postgres:
  kafka:
  warehouse:
  prometheus:
