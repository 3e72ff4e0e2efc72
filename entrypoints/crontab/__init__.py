"""Turning a crontab into a file for `agentcron apply`."""
