"""The Python client of both APIs. `agentcron.client` is its public face."""
