"""Moves a job to another kind of target."""

from agentcron.core.jobs.job import Job
from agentcron.core.jobs.pacing import budget_wait_ms, spend_budget
from agentcron.core.jobs.runs import Attempt
from agentcron.core.storage.transaction import Transaction


def switch_target(tx: Transaction, job: Job, kind: str) -> None:
    """Use `kind` from now on. What is on offer goes out the new way, as the budget allows."""
    if kind == job.target.kind:
        return
    job.target.kind, job.target.untaken_since_ms = kind, None
    release_initial(tx, job)
    spent_at_ms, per_day = [*job.progress.budget_spent_at_ms], job.spec.options.max_runs_per_day
    for run in job.open_runs:
        if not run.is_on_offer:
            continue
        due_at_ms = max(tx.now_ms, run.scheduled_at_ms)
        if not run.number:
            due_at_ms += budget_wait_ms(spent_at_ms, per_day, due_at_ms)
            spend_budget(spent_at_ms, per_day, due_at_ms)
        run.attempts[-1] = Attempt(due_at_ms=due_at_ms)


def release_initial(tx: Transaction, job: Job) -> None:
    """Let an agent's initial processing go out, now that it has somewhere to go."""
    if job.owner and job.owner.initial_due_at_ms is not None:
        job.owner.initial_due_at_ms = min(job.owner.initial_due_at_ms, tx.now_ms)
