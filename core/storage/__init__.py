"""Typed tables and transactions above the store port."""
