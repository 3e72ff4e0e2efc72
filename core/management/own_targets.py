"""The targets that one job has to itself. Their removal is all that a request does to a target."""

from agentcron.core.jobs.events import JobSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOB_KEYS, JOBS
from agentcron.core.management.target_users import declared_names, jobs_using
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import ROLES, TARGETS, find_target, name_for_job


def own_names(job: Job) -> set[str]:
    """Those of its targets that were declared for it alone."""
    own = {name_for_job(job.key, role) for role in ROLES} if job.key else set()
    return own & declared_names(job)


def drop_own_targets(tx: Transaction, event: JobSaved) -> None:
    """A deleted job takes its own targets with it, once its last run has ended."""
    job = event.job
    stored = tx.last_written(JOBS, job.id) if job.status == "deleted" else None
    if not (stored and job.key) or (stored.status == "deleted" and not stored.progress.runs):
        return
    if tx.get(JOB_KEYS, job.key, job.access.member_id or ""):
        return  # They are now those of a new job under its key.
    still_needed = declared_names(job) if job.progress.runs else set()
    for name in sorted(own_names(stored) - still_needed):
        if find_target(tx, name) and all(user.id == job.id for user in jobs_using(tx, name)):
            tx.delete(TARGETS, name)
