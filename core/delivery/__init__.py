"""What the worker decides, sends and records."""
