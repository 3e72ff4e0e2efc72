"""Agents, their named schedules, and who may touch them."""
