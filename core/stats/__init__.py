"""Punctuality and health, per job and for the whole service."""
