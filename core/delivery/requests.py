"""The life of every request that a job makes: an attempt, a watch's check or a challenge.

A request is committed with a token before it leaves. Then one of three things happens:

    recorded    its reply comes back with the token
    withdrawn   it never left, and is due again
    lost        nothing is heard by its deadline, and it is due again after a wait

One that may take long is lost unless its worker keeps renewing its lease. Each of the three
closes the token, so a stalled worker cannot overwrite its successor's result.
"""

from dataclasses import dataclass

from agentcron.core.base.identifiers import new_nonce
from agentcron.core.delivery.deadlines import LEASE_MS, LONGEST_UNLEASED_MS, overdue_at_ms
from agentcron.core.delivery.interfaces import Action, JobRequest, Owner, Uptime, extensions_of
from agentcron.core.delivery.retries import resend_wait_ms
from agentcron.core.jobs.job import Job
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction


@dataclass(slots=True)
class Send:
    """An action that may leave as soon as the change that holds its token is committed."""

    token: str
    action: Action
    timeout_ms: int
    decided_at_ms: int
    job_id: str
    first_due_at_ms: int | None = None
    """Set on a run's first attempt, whose delay is the run's."""

    @property
    def is_leased(self) -> bool:
        return self.timeout_ms > LONGEST_UNLEASED_MS


def begin_due(tx: Transaction, job: Job, owner: Owner) -> list[Send]:
    sends = []
    for find in extensions_of(tx).requests:
        for request in find(job):
            state = request.state
            is_due = request.may_begin and state.token is None and state.wake_at_ms <= tx.now_ms
            if is_due and (action := request.begin(tx, owner)):
                state.token, timeout_ms = new_nonce(tx.random), request.timeout_ms(tx)
                state.overdue_at_ms = overdue_at_ms(tx.now_ms, timeout_ms)
                sends.append(
                    Send(
                        state.token, action, timeout_ms, tx.now_ms, job.id, request.first_due_at_ms
                    )
                )
    return sends


def record(
    tx: Transaction, job: Job, token: str, sent_at_ms: int, reply: Reply | None, uptime: Uptime
) -> bool:
    """Record a reply, or with None that the request never left. False if the token is closed."""
    request = find_by_token(tx, job, token)
    if request is None:
        return False
    request.state.close()
    if reply is None:
        request.withdraw(tx)
    elif reply.failure == "interrupted":
        _lose(tx, request)
    else:
        request.record(tx, sent_at_ms, reply, uptime)
    return True


def lose_overdue(tx: Transaction, job: Job) -> None:
    """Give up on requests whose worker went silent. That is our failure, so each keeps its turn."""
    for request in _under_way(tx, job):
        if request.state.token and request.state.wake_at_ms <= tx.now_ms:
            request.state.close()
            _lose(tx, request)


def renew(tx: Transaction, job: Job, token: str) -> bool:
    """Note that the request is still going. False if its token is closed."""
    if request := find_by_token(tx, job, token):
        request.state.overdue_at_ms = tx.now_ms + LEASE_MS
    return request is not None


def find_by_token(tx: Transaction, job: Job, token: str) -> JobRequest | None:
    return next((request for request in _under_way(tx, job) if request.state.token == token), None)


def _lose(tx: Transaction, request: JobRequest) -> None:
    resend_at_ms = tx.now_ms + resend_wait_ms(request.lose(tx))
    # The clock may have been set back since it was due.
    request.state.due_at_ms = max(resend_at_ms, request.state.due_at_ms)


def _under_way(tx: Transaction, job: Job) -> list[JobRequest]:
    requests = (request for find in extensions_of(tx).requests for request in find(job))
    return [request for request in requests if request.state.token]
