"""`agentcron target`: declaring the agents, chats and webhooks that jobs can wake."""
