"""Every operation that the service offers."""

from agentcron.entrypoints.operations import service
from agentcron.entrypoints.operations.agents import history, integrations, schedules, setup, webhook
from agentcron.entrypoints.operations.agents import work as agent_work
from agentcron.entrypoints.operations.jobs import (
    backfills,
    editing,
    managing,
    marks,
    owned,
    registration,
    runs,
    usage,
    work,
)

_JOBS_API = (service, registration, managing, editing, runs, work, owned, usage, backfills, marks)
_AGENTS_API = (setup, schedules, webhook, history, agent_work, integrations)

OPERATIONS = {
    operation.id: operation for module in (*_JOBS_API, *_AGENTS_API) for operation in module.routes
}
