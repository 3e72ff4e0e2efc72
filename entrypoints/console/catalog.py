"""Every page behind the sign-in."""

from agentcron.entrypoints.console import agents, lists, overview, preview, schedules

ROUTES = [
    *overview.pages.routes,
    *lists.pages.routes,
    *agents.pages.routes,
    *schedules.pages.routes,
    *preview.pages.routes,
]
