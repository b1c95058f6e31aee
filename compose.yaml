# Mimir on PostgreSQL. See docs/operations.md.
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --detach --wait
#   docker compose exec mimir mimir key create
services:
  mimir:
    build: .
    command: [serve, --host, 0.0.0.0, --workers, "2"]
    # Any MIMIR_ setting, and the providers' keys, go in .env. For the gateway, put a routing
    # file in ./config and add MIMIR_CONFIG=/config/gateway.toml.
    env_file: .env
    environment:
      MIMIR_DATABASE_URL: postgresql://mimir@db/mimir
      PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - mimir:/data
      - models:/models
      - ./config:/config:ro
    depends_on:
      db:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: mimir
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mimir]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  mimir:
  models:
  db:
