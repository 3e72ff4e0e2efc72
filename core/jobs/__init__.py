"""The stored job and its runs, their lifecycle, and the events that they raise."""
