"""The ways in: HTTP, the worker and the command line."""
