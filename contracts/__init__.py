"""Test suites that any adapter must pass."""
