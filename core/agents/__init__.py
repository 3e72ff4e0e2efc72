"""Agents and their named schedules. Each schedule is a job that the agent owns."""
