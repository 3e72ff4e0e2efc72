"""Every operation that the service offers."""

from agentcron.entrypoints.api.operations import jobs, registration, runs, service

OPERATIONS = {
    operation.id: operation
    for module in (service, registration, jobs, runs)
    for operation in module.routes
}
