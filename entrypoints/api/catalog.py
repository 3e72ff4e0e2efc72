"""Every operation that the service offers."""

from agentcron.entrypoints.api.agents import history, integrations, schedules, setup, webhook
from agentcron.entrypoints.api.agents import work as agent_work
from agentcron.entrypoints.api.operations import editing, jobs, registration, runs, service, work

_JOBS_API = (service, registration, jobs, editing, runs, work)
_AGENTS_API = (setup, schedules, webhook, history, agent_work, integrations)

OPERATIONS = {
    operation.id: operation for module in (*_JOBS_API, *_AGENTS_API) for operation in module.routes
}
