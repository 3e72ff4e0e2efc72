# agentcron on PostgreSQL, for nginx on the host to stand in front of. Settings go in .env, beside
# this file: see docs/how-to/production.md.
name: agentcron

services:
  agentcron:
    build:
      context: ../..
      dockerfile: docs/deploy/Dockerfile
    env_file: .env
    environment:
      AGENTCRON_STORE: postgresql://agentcron:${POSTGRES_PASSWORD:?}@postgres/agentcron
      AGENTCRON_SECRET_KEY: ${AGENTCRON_SECRET_KEY:?}
      AGENTCRON_PUBLIC_URL: ${AGENTCRON_PUBLIC_URL:?}
      AGENTCRON_TRUSTED_PROXIES: ${AGENTCRON_TRUSTED_PROXIES:-1}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    # Attempts in flight take up to 45 s.
    stop_grace_period: 60s

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: agentcron
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which is off while the image sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=agentcron]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  postgres:
