"""Lists of jobs and agents, and the index that makes them quick."""
