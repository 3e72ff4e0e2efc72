"""Changes a job in place. Its id, secrets and history stay."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.base.errors import invalid, invalid_state
from agentcron.core.base.etags import check_condition, etag, require_condition
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.endpoints import OutgoingAuth, with_auth
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.options import no_occurrence
from agentcron.core.jobs.settings import RANGES, check_signable
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import rescheduling
from agentcron.core.management.target_users import declared_names
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import find_target, recipe_of, usable_target
from agentcron.core.targets.recipes import check_measurable
from agentcron.core.watches.sources import check_unpaid


def job_etag(job: Job) -> str:
    """A tag that changes with each edit and pause, and not as the job runs."""
    return etag("job", job.id, job.progress.edit_count)


def check_unchanged(job: Job, if_match: str | None) -> None:
    if if_match not in (None, "*"):
        require_condition(if_match)
        check_condition(if_match, job_etag(job))


def change_settings(tx: Transaction, job: Job, changes: Mapping[str, Any]) -> None:
    if "max_runs" in changes:
        _check_can_repeat(job.spec)
        _check_not_finished(job)
        _check_above_run_count(job, changes["max_runs"])
    job.spec.settings = replace(job.spec.settings, **changes)
    check_signable(job.spec.settings, job.spec.payload_json(tx))
    lifecycle.apply_run_limit(tx, job)
    job.progress.edit_count += 1
    save_edit(tx, job)


def revise(tx: Transaction, job: Job, spec: Spec) -> None:
    """Make the job match `spec`. A pause stays in force."""
    check_signable(spec.settings, spec.payload_json(tx))
    before = job.spec
    check_hand_ons(tx, job, spec, before)
    job.spec = replace(spec, schedule=before.schedule, options=before.options)
    rescheduling.reschedule(tx, job, spec.schedule, spec.options)
    lifecycle.apply_run_limit(tx, job)
    if job.spec != before:
        job.progress.edit_count += 1


def edit(tx: Transaction, job: Job, spec: Spec) -> None:
    """Like `revise`, but refuse a change that leaves the job nothing to do."""
    is_retimed = (job.spec.schedule, job.spec.options.bounds) != (
        spec.schedule,
        spec.options.bounds,
    )
    if spec.settings.max_runs != job.spec.settings.max_runs:
        _check_can_repeat(spec)
        if not is_retimed:
            _check_not_finished(job)
        _check_above_run_count(job, spec.settings.max_runs)
    revise(tx, job, spec)
    is_bounded = spec.options.starts_at_ms or spec.options.ends_at_ms
    is_finished = job.status == "completed" and job.status_reason != lifecycle.MAX_RUNS_REACHED
    if is_retimed and is_bounded and is_finished:
        raise no_occurrence()
    save_edit(tx, job)


def check_hand_ons(tx: Transaction, job: Job, spec: Spec, current: Spec | None) -> None:
    """Refuse a new `then` or `on_failure` that the job's owner may not use."""
    for field in ("then", "on_failure"):
        name = getattr(spec, field)
        if name is not None and name != getattr(current, field, None):
            if job.key is None and job.access.member_id is None:
                raise invalid(field, f"{field} needs a job that an API key owns.")
            usable_target(tx, name, job.access.member_id, field)


def require_own_address(job: Job) -> None:
    """Refuse what concerns a job's webhook, inbox or secret, if a declared target has those."""
    if job.target.name is not None:
        raise invalid_state(
            f"The job uses the target {job.target.name!r}, so it has no address, inbox or secret "
            "of its own. The operator changes a target with `agentcron target add`."
        )


def check_timeout(job: Job, spec: Spec) -> None:
    """Refuse a long timeout for an address that the operator has not vouched for."""
    most_ms = RANGES["timeout_ms"][-1]
    if job.target.name is None and spec.settings.timeout_ms > most_ms:
        raise invalid(
            "timeout_sec", f"timeout_sec can be over {most_ms // 1000} only with a declared target."
        )


def set_outgoing_auth(tx: Transaction, job: Job, auth: OutgoingAuth | None) -> None:
    """Change the header of the URL in use. One that is being challenged keeps its own."""
    require_own_address(job)
    if job.target.endpoint is None:
        raise invalid("outgoing_auth", "The job has no webhook to send outgoing_auth to.")
    job.target.endpoint = with_auth(tx, job.target.endpoint, auth)
    job.progress.edit_count += 1


def save_edit(tx: Transaction, job: Job) -> None:
    # A job whose target has been removed is checked when that is declared again.
    if job.spec.caps and ((recipe := recipe_of(tx, job)) or job.target.name is None):
        check_measurable(job.spec.caps, recipe)
    if job.spec.caps and job.watch and (watched := find_target(tx, job.watch.target or "")):
        check_unpaid(job, watched.open_recipe(tx))
    job.updated_at_ms = tx.now_ms
    if declared_names(job):  # Whoever holds a token was granted no target.
        job.access.tokens, job.access.setup_token_digest = [], None
    save_job(tx, job)


def _check_can_repeat(spec: Spec) -> None:
    if spec.fires_once:
        raise invalid_state("A one-time job runs once, so its max_runs cannot be changed.")


def _check_not_finished(job: Job) -> None:
    if job.status == "completed" and job.status_reason != lifecycle.MAX_RUNS_REACHED:
        raise invalid_state(f"The job completed with {job.status_reason}. Create a new one.")


def _check_above_run_count(job: Job, max_runs: int | None) -> None:
    if max_runs is not None and max_runs <= job.progress.run_count:
        raise invalid(
            "max_runs",
            f"max_runs must be above run_count, which is {job.progress.run_count}, or null for "
            "no limit.",
        )
