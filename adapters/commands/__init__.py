"""Runs commands as processes on this machine."""
