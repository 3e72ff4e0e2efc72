"""`agentcron job`: creating and managing jobs through the client."""
