"""The Agents API, under /api/v1."""
