"""`agentcron admin`: the operator's commands, which work on the store itself."""
