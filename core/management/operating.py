"""What the operator can do to any job that stands alone, without its token."""

from agentcron.core.base.errors import invalid_state
from agentcron.core.jobs.job import Job
from agentcron.core.management import managing
from agentcron.core.storage.transaction import Transaction


def pause(tx: Transaction, job: Job) -> None:
    managing.pause(tx, job, "paused_by_operator")


def delete(tx: Transaction, job: Job) -> None:
    managing.delete(tx, job, "deleted_by_operator")


def reissue_token(tx: Transaction, job: Job) -> str:
    """Return a new management token. Every earlier one stops working at once."""
    if job.key is not None:
        raise invalid_state("The program that declared this job manages it, so it has no token.")
    if not job.access.tokens:
        raise invalid_state(
            "This job's credentials have not been claimed, so it has no token. Delete it, and "
            "let its owner register again."
        )
    return managing.rotate_token(tx, job, grace_sec=0).plain
