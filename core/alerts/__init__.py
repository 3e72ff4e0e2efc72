"""Incidents that the operator is told of, once each."""
