"""The ways in which a trigger reaches its receiver, one file for each."""
