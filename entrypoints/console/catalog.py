"""Every page behind the sign-in."""

from agentcron.entrypoints.console import agents

ROUTES = [
    *agents.pages.routes,
]
