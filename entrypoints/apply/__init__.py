"""`agentcron apply`: read a file, plan the difference, and write it through the client."""
