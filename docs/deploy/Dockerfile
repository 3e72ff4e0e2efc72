# From the repository's root: docker build -f docs/deploy/Dockerfile .
FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml README.md ./
COPY agentcron agentcron
COPY adapters adapters
COPY contracts contracts
COPY core core
COPY entrypoints entrypoints
RUN pip install --no-cache-dir '.[postgres]'

# With SQLite, the database and its key file go in /data.
RUN useradd --uid 10001 agentcron && install -d -o agentcron -m 700 /data
USER agentcron
WORKDIR /data
VOLUME /data

EXPOSE 8080
ENTRYPOINT ["agentcron"]
CMD ["serve", "--bind", "0.0.0.0:8080"]
