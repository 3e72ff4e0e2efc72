"""The Model Context Protocol: a small set of tools for targets, and one tool for each route."""
