# NOT RUN under Docker: see deployment.md for how to use it, and for what was checked.
name: sheerplan

x-settings: &settings
  SHEERPLAN_SECRET_KEY: ${SHEERPLAN_SECRET_KEY:?make one with openssl rand -hex 32}
  SHEERPLAN_URL: ${SHEERPLAN_URL:-http://127.0.0.1:8000}
  SHEERPLAN_TRUSTED_PROXIES:
  SHEERPLAN_METRICS_TOKEN:
  EMAIL_URL:
  DATABASE_URL: postgres://sheerplan:${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}@database/sheerplan
  REDIS_URL: redis://queue:6379/0

x-sheerplan: &sheerplan
  build: {context: .., dockerfile: docs/Dockerfile}
  environment: *settings
  init: true
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    queue: {condition: service_healthy}

x-worker: &worker
  <<: *sheerplan
  # Only workers call AWS. Leave these unset to use the machine's own role.
  environment:
    <<: *settings
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
  stop_grace_period: 1h  # a worker finishes its run first

services:
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: sheerplan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sheerplan]
      interval: 5s
      retries: 12

  queue:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *sheerplan
    command: [migrate]
    restart: "no"
    depends_on:
      database: {condition: service_healthy}

  web:
    <<: *sheerplan
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 30s

  applier:
    <<: *worker
    command: [work, apply, plan]

  planner:
    <<: *worker
    command: [work, plan, upkeep]

  scheduler:
    <<: *sheerplan
    command: [schedule]

volumes:
  database:
