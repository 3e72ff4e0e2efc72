"""The engine inside someone else's program."""
