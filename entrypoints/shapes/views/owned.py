"""Jobs and runs, as the member who owns them sees them."""

from typing import NotRequired, TypedDict, cast

from agentcron.core.agents.owner import schedule_key_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.management.owning import BulkAction
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.views.jobs import JobView, job_view
from agentcron.entrypoints.shapes.views.runs import RunView, run_view
from agentcron.entrypoints.shapes.views.targets import TargetView


class OwnedJob(JobView):
    key: NotRequired[str]


class OwnedJobs(TypedDict):
    jobs: list[OwnedJob]
    next_cursor: str | None


class OwnedRun(RunView):
    job_id: str
    key: NotRequired[str]
    labels: NotRequired[dict[str, str]]
    agent_id: NotRequired[str]
    schedule_key: NotRequired[str | None]


class OwnedRuns(TypedDict):
    runs: list[OwnedRun]
    next_cursor: str | None


class BulkResult(TypedDict):
    action: BulkAction
    count: int


class ResendResult(TypedDict):
    count: int
    skipped: int


class UsableTargets(TypedDict):
    targets: list[TargetView]


def owned_job(tx: Transaction, job: Job) -> OwnedJob:
    view = cast("OwnedJob", job_view(tx, job))
    if job.key is not None:
        view["key"] = job.key
    return view


def owned_run(job: Job, run: Run) -> OwnedRun:
    view = cast("OwnedRun", {"job_id": job.id, **run_view(run)})
    if job.key is not None:
        view["key"] = job.key
    if job.spec.labels:
        view["labels"] = job.spec.labels
    if job.owner:
        view["agent_id"], view["schedule_key"] = job.owner.agent_id, schedule_key_of(job, run)
    return view
