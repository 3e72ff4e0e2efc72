"""Jobs that a model sets for itself: which it may reach, and how much it may set up.

They are ordinary owned jobs with a label. Whoever replaces the labels takes the job over.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid, invalid_state, near_miss
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing, keyed, managing, wakeups
from agentcron.core.management.owning import has_labels, is_owned_by
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

MODEL_LABELS = {"made-by": "mcp"}
DEFAULT_MAX_WAKEUPS_PER_DAY = 200
MAX_JOBS = 500


class Reach(NamedTuple):
    """What the person who connected a model allows it."""

    member_id: str
    targets: Sequence[str]
    max_wakeups_per_day: int = DEFAULT_MAX_WAKEUPS_PER_DAY

    def holds(self, job: Job) -> bool:
        return (
            is_owned_by(job, self.member_id)
            and has_labels(job, MODEL_LABELS.items())
            and job.target.name in self.targets
        )

    def require_target(self, name: str, field: str) -> None:
        if name not in self.targets:
            hint = near_miss(name, self.targets) or f" Use one of: {', '.join(self.targets)}."
            raise invalid(field, f"There is no target {name!r} to use.{hint}")


class ModelJobs(Stored):
    """A member's on one target: those that will run, and those that ran in the last day.

    Whatever adds wake-ups writes it, so two calls cannot both take the last room.
    """

    job_ids: list[str]


MODEL_JOBS = Table("model-jobs", ModelJobs)


def unfinished_jobs(tx: Transaction, reach: Reach) -> list[Job]:
    """The jobs that may yet run, the soonest first."""
    jobs = [job for job in _noted_jobs(tx, reach) if _is_unfinished(reach, job)]
    return sorted(jobs, key=lambda job: (not job.is_enabled, job.progress.next_run_at_ms or 0))


def find_job(tx: Transaction, reach: Reach, name: str) -> Job | None:
    """The job of this name, even a finished one. Capitals and spacing do not count."""
    wanted = _folded(name)
    known = (job.key or "" for job in _noted_jobs(tx, reach) if reach.holds(job))
    key = next((key for key in known if _folded(key) == wanted), name)
    job = keyed.keyed_job(tx, key, reach.member_id)
    return job if job and reach.holds(job) else None


def named_job(tx: Transaction, reach: Reach, name: str) -> Job:
    if job := find_job(tx, reach, name):
        return job
    hint = near_miss(name, [job.key or "" for job in unfinished_jobs(tx, reach)])
    raise Refusal("not_found", f"No job is named {name!r}.{hint}")


def create(tx: Transaction, reach: Reach, name: str, spec: Spec, target: str) -> Job:
    if keyed.keyed_job(tx, name, reach.member_id):
        raise invalid("name", f"A job that is not yours has the name {name!r}. Choose another.")
    _require_targets(reach, target, spec)
    destination = keyed.declared_destination(tx, target, reach.member_id)
    spec = replace(spec, labels=dict(MODEL_LABELS))
    return _within_limits(
        tx, reach, lambda: keyed.ensure_job(tx, name, spec, destination, reach.member_id)
    )


def change(tx: Transaction, reach: Reach, job: Job, spec: Spec, target: str) -> Job:
    _require_targets(reach, target, spec)

    def edit() -> Job:
        keyed.retarget(tx, job, target)
        editing.edit(tx, job, replace(spec, settings=job.spec.settings))
        return job

    return _within_limits(tx, reach, edit)


def resume(tx: Transaction, reach: Reach, job: Job) -> Job:
    def go_on() -> Job:
        managing.resume(tx, job)
        return job

    return _within_limits(tx, reach, go_on)


def _require_targets(reach: Reach, target: str, spec: Spec) -> None:
    reach.require_target(target, "target")
    if spec.then:
        reach.require_target(spec.then, "then")


def _within_limits(tx: Transaction, reach: Reach, act: Callable[[], Job]) -> Job:
    """Change one job, unless that is too much. Over a lowered limit, one can still cut back."""
    noted, limit = _noted_jobs(tx, reach), reach.max_wakeups_per_day
    before = [job for job in noted if _is_unfinished(reach, job)]
    past_ms = [at_ms for job in noted for at_ms in wakeups.recent_wakeups_ms(tx, job)]
    job = act()
    others = [it for it in before if it.id != job.id]
    if (is_added := len(others) == len(before)) and len(others) >= MAX_JOBS:
        raise invalid_state(f"You have {MAX_JOBS} jobs, which is the limit. Cancel one first.")
    total = wakeups.busiest_day(tx, [*others, job], past_ms, limit)
    if total > limit and (is_added or total > wakeups.busiest_day(tx, before, past_ms, limit)):
        raise Refusal(
            "invalid_request",
            f"That would make {total:,} wake-ups in 24 hours, and the limit is {limit:,}. Choose a "
            "slower or a later schedule, or cancel another job. Only the user can raise the limit.",
            limit=limit,
        )
    _note(tx, reach, job, noted)
    return job


def _note(tx: Transaction, reach: Reach, job: Job, noted: list[Job]) -> None:
    assert job.target.name
    counting = {
        it.id for it in noted if _is_unfinished(reach, it) or wakeups.has_run_lately(tx, it)
    }
    job_ids = counting.intersection(_noted_ids(tx, reach, job.target.name)) | {job.id}
    tx.put(MODEL_JOBS, job.target.name, ModelJobs(sorted(job_ids)), reach.member_id)


def _noted_jobs(tx: Transaction, reach: Reach) -> list[Job]:
    tx.prefetch(MODEL_JOBS.key(name, reach.member_id) for name in reach.targets)
    job_ids = {job_id for name in reach.targets for job_id in _noted_ids(tx, reach, name)}
    return tx.peek(JOBS, sorted(job_ids))


def _noted_ids(tx: Transaction, reach: Reach, target: str) -> list[str]:
    record = tx.get(MODEL_JOBS, target, reach.member_id)
    return record.job_ids if record else []


def _is_unfinished(reach: Reach, job: Job) -> bool:
    return reach.holds(job) and job.status != "completed"


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
