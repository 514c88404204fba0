# One machine's worth of Firstcome. docs/deployment.md shows how to make the secrets in `.env`.
name: firstcome

x-firstcome: &firstcome
  build: .
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-servers: &servers
  DATABASE_URL: postgres://firstcome:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgres/firstcome
  REDIS_URL: redis://redis:6379
  KAFKA_BROKERS: kafka:9092
  FIRSTCOME_WEBHOOK_ALLOW: ${FIRSTCOME_WEBHOOK_ALLOW:-}

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 12

services:
  gateway:
    <<: *firstcome
    command: gateway
    environment:
      <<: *servers
      FIRSTCOME_ADMIN_KEY: ${FIRSTCOME_ADMIN_KEY:?make one with openssl rand -hex 32}
      FIRSTCOME_PASS_SECRET: ${FIRSTCOME_PASS_SECRET:-}
      FIRSTCOME_JWT_SECRET: ${FIRSTCOME_JWT_SECRET:-}
      FIRSTCOME_CORS_ORIGINS: ${FIRSTCOME_CORS_ORIGINS:-}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]

  worker:
    <<: *firstcome
    command: worker
    environment: *servers
    deploy: { replicas: 2 }
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9090/readyz"]

  migrate:
    build: .
    command: migrate
    environment: *servers
    depends_on:
      postgres: { condition: service_healthy }
      kafka: { condition: service_healthy }

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: firstcome
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, firstcome]

  # No volume: a restarted Redis is never believed, and the workers refill it from the ledger.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]

volumes:
  postgres:
  kafka:
