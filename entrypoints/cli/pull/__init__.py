"""`agentcron pull`: running a command for each trigger in an inbox."""
