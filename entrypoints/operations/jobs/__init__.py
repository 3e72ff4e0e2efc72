"""The Jobs API, under /v1."""
