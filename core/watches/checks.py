"""A watch's GET starts, and is answered, lost or withdrawn, as an attempt is."""

import re
from typing import NamedTuple

from agentcron.core.agents.agent import Agent
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest, new_nonce
from agentcron.core.delivery.deadlines import overdue_at_ms
from agentcron.core.delivery.retries import is_success, resend_wait_ms, result_code
from agentcron.core.integrations.calls import prepare_call
from agentcron.core.jobs.endpoints import lane_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Check, Seen, Watch
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import changes
from agentcron.core.watches.json_values import read_reply
from agentcron.core.watches.last_told import watch_of

_ETAG = re.compile("[ -~]{1,512}")


class Started(NamedTuple):
    token: str
    lane: str
    url: str
    headers: dict[str, str]


def start(tx: Transaction, job: Job, run: Run, agent: Agent) -> Started | None:
    """None if it failed with no request. Reading the binding here lets a revocation win a race."""
    watch, check = _parts(job, run)
    check.losses += check.token is not None
    try:
        parameters = json_text.decode(watch.parameters_json.encode())
        call = prepare_call(tx, agent, watch.integration_id, watch.operation_id, parameters)
        lane = _guarded_lane(tx, call.url)
    except Refusal as problem:
        check.token = None
        changes.fail(tx, job, run, check, problem)
        return None
    check.token, check.turn = new_nonce(tx.random), watch.next_turn()
    lost_at_ms = overdue_at_ms(tx.now_ms, job.settings.timeout_ms)
    run.attempts[-1].overdue_at_ms = lost_at_ms + resend_wait_ms(check.losses + 1)
    if watch.url_digest != (url_digest := digest(call.url)):
        watch.url_digest, watch.seen = url_digest, None
    etag = watch.seen.etag if watch.seen else None
    condition = {"If-None-Match": tx.cipher.unseal(etag)} if etag else {}
    return Started(check.token, lane, call.url, call.headers | condition)


def record(tx: Transaction, job: Job, token: str, sent_at_ms: int, reply: Reply | None) -> bool:
    """False if the token is closed. With no reply the request never left, and waits again."""
    run = next((run for run in job.open_runs if run.check and run.check.token == token), None)
    if run is None:
        return False
    watch, check = _parts(job, run)
    check.token = run.attempts[-1].overdue_at_ms = None
    if reply is None:
        return True
    check.sent_at_ms, check.duration_ms = sent_at_ms, reply.duration_ms
    check.status_code = reply.status
    try:
        seen = _seen(tx, watch, check, reply)
    except Refusal as problem:
        changes.fail(tx, job, run, check, problem)
        return True
    # Of two checks that overlap, the one that began later has the newer value.
    if watch.seen is None or watch.seen.turn < seen.turn:
        watch.seen = seen
    changes.settle(tx, job, run, watch, check, watch.seen.reading)
    return True


def _parts(job: Job, run: Run) -> tuple[Watch, Check]:
    """Changing a watch cancels its open checks, so an open one's watch is the job's."""
    watch = watch_of(job)
    assert watch and run.check
    return watch, run.check


def _guarded_lane(tx: Transaction, url: str) -> str:
    try:
        return lane_of(tx, tx.policy.guard.check_url(url))
    except Refusal as refusal:
        raise Refusal("ssrf_blocked", refusal.message) from None


def _seen(tx: Transaction, watch: Watch, check: Check, reply: Reply) -> Seen:
    if reply.status == 304 and watch.seen:
        return Seen(watch.seen.reading, check.turn, watch.seen.etag)
    if not is_success(reply):
        raise Refusal(result_code(reply), _problem_with(reply))
    etag = reply.headers.get("etag", "")
    sealed_etag = tx.cipher.seal(etag) if _ETAG.fullmatch(etag) else None
    return Seen(read_reply(tx, reply, watch.select), check.turn, sealed_etag)


def _problem_with(reply: Reply) -> str:
    if reply.status is None:
        return f"The API gave no answer: {reply.failure}."
    advice = " Redirects are not followed." if reply.status in (301, 302, 303, 307, 308) else ""
    return f"The API answered {reply.status}.{advice}"
