"""The `agentcron` command."""
