"""The checks behind `agentcron doctor`. None of them writes anything."""
