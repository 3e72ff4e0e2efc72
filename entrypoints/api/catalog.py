"""Every operation that the service offers."""

from agentcron.entrypoints.api.agents import history, schedules, setup, webhook
from agentcron.entrypoints.api.operations import jobs, registration, runs, service

OPERATIONS = {
    operation.id: operation
    for module in (service, registration, jobs, runs, setup, schedules, webhook, history)
    for operation in module.routes
}
