"""What the core needs from the world. The docstrings here are the adapters' contract."""
