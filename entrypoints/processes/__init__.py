"""The long-running processes: the API server, the worker, and their supervisor."""
