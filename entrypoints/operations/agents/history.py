"""An agent's runs and statistics."""

from agentcron.core.agents import agent_runs
from agentcron.core.agents.owner import schedule_key_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.management.run_log import find_run
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.agents.paging import page_of, wanted_slice
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.views import agents as views
from agentcron.entrypoints.shapes.views.common import Page
from agentcron.entrypoints.shapes.views.runs import RunDetail, Stats, run_view

routes = AgentRoutes()


def _source(job: Job, run: Run) -> views.RunSource:
    schedule_id = job.named.id if job.named else None
    return {"schedule_id": schedule_id, "schedule_key": schedule_key_of(job, run)}


def with_source(tx: Transaction, job: Job, detail: RunDetail) -> views.AgentRunDetail:
    """A run's detail, with the schedule that it came from."""
    return {**_source(job, find_run(tx, job, detail["run_id"])), **detail}


@routes.keyed("listAgentRuns", "GET /agents/{id}/runs/", query=schemas.AgentRunsQuery())
def list_runs(tx: Transaction, call: Call, subject: Subject) -> Page[views.AgentRun]:
    """The kept runs of all its schedules, newest first."""
    jobs = agent_runs.jobs_with_runs(tx, subject.agent, call.query.get("schedule_id"))
    wanted = wanted_slice(call)
    count, found = agent_runs.list_runs(
        tx, jobs, call.query.get("status"), wanted.start, wanted.stop
    )
    results: list[views.AgentRun] = [
        {"job_id": job.id, **_source(job, run), **run_view(run)} for job, run in found
    ]
    return page_of(tx, call, count, results)


@routes.keyed("getAgentRun", "GET /agents/{id}/runs/{run_id}/")
def get_run(tx: Transaction, call: Call, subject: Subject) -> views.AgentRunDetail:
    """One run, with each attempt and what the webhook answered."""
    job = agent_runs.job_of_run(tx, subject.agent, call.path["run_id"])
    return with_source(tx, job, shared.get_run(tx, call, job))


@routes.keyed("getAgentStats", "GET /agents/{id}/stats/", query=schemas.AgentStatsQuery())
def get_stats(tx: Transaction, call: Call, subject: Subject) -> Stats:
    """How punctual and how successful its runs were."""
    jobs = agent_runs.jobs_with_runs(tx, subject.agent, call.query.get("schedule_id"))
    return shared.get_stats(tx, call, subject.agent.job_id, jobs)
