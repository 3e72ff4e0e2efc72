"""The worker's cycle: claim, decide, commit, send and record."""
