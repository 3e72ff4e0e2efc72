"""Waking a receiver only when a watched value has changed."""
