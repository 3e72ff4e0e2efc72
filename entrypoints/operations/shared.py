"""What both APIs do to a job. Each API only authorizes the call, and finds the job."""

from agentcron.core.base.errors import Refusal
from agentcron.core.jobs.job import Job
from agentcron.core.management import managing, registration, requested_runs, run_log, stopping
from agentcron.core.stats.summary import summarize_jobs
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets import inbox
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.views.jobs import (
    RotatedSecret,
    WebhookState,
    rotation,
    webhook_state,
)
from agentcron.entrypoints.shapes.views.runs import RunDetail, Stats, run_detail, stats
from agentcron.entrypoints.shapes.views.work import Inbox, inbox_view


def get_webhook(tx: Transaction, job: Job) -> WebhookState:
    _require_webhook(job)
    return webhook_state(tx, job)


def retry_webhook(tx: Transaction, job: Job) -> WebhookState:
    _require_webhook(job)
    registration.resend_challenge(tx, job)
    return webhook_state(tx, job)


def rotate_secret(tx: Transaction, call: Call, job: Job) -> RotatedSecret:
    if not job.target.secrets:
        raise Refusal("not_found", "There is no secret yet. Set a webhook or an inbox first.")
    issued = managing.rotate_secret(tx, job, call.body["grace_sec"])
    return {**rotation(job, issued, tx.now_ms), "hmac_secret": issued.plain}


def get_run(tx: Transaction, call: Call, job: Job) -> RunDetail:
    return run_detail(tx, job.id, run_log.find_run(tx, job, call.path["run_id"]))


def run_now(tx: Transaction, job: Job) -> RunDetail:
    return run_detail(tx, job.id, requested_runs.run_now(tx, job))


def retry_run(tx: Transaction, call: Call, job: Job) -> RunDetail:
    run = run_log.find_run(tx, job, call.path["run_id"])
    requested_runs.retry_run(tx, job, run)
    return run_detail(tx, job.id, run)


def stop_run(tx: Transaction, call: Call, job: Job) -> RunDetail:
    run = run_log.find_run(tx, job, call.path["run_id"])
    stopping.stop_run(tx, job, run)
    return run_detail(tx, job.id, run)


def get_stats(tx: Transaction, call: Call, job_id: str, jobs: list[Job]) -> Stats:
    """The statistics of `jobs` together, under `job_id`."""
    window = call.query["window"]
    return stats(job_id, summarize_jobs(tx, jobs, window), window, tx.now_ms)


def take_trigger(tx: Transaction, call: Call, job: Job, jobs: list[Job]) -> Inbox:
    """Take from the inbox of `job`, where the triggers of all of `jobs` wait."""
    return inbox_view(inbox.take(tx, job.target, jobs, call.body["lease_sec"]))


def _require_webhook(job: Job) -> None:
    if job.target.verification is None:
        raise Refusal("not_found", "There is no webhook here. PUT one at this path, as {url}.")
