"""A self-hosted alarm clock for AI agents and any service with a webhook."""
