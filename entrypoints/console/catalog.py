"""Every page behind the sign-in."""

from agentcron.entrypoints.console import (
    agents,
    integration_bindings,
    integration_credentials,
    integration_webhook,
    integrations,
    job_editing,
    lists,
    overview,
    preview,
    run,
    runs,
    schedules,
    spend,
    targets,
)

ROUTES = [
    *overview.pages.routes,
    *lists.pages.routes,
    *agents.pages.routes,
    *schedules.pages.routes,
    *job_editing.pages.routes,
    *targets.pages.routes,
    *runs.pages.routes,
    *run.pages.routes,
    *spend.pages.routes,
    *preview.pages.routes,
    *integrations.pages.routes,
    *integration_credentials.pages.routes,
    *integration_bindings.pages.routes,
    *integration_webhook.pages.routes,
]
