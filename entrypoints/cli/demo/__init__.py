"""`agentcron demo`: a real service and a receiver, and the story of two jobs."""
