"""A check asks a watch's source for its value. This sends it, and reads the answer."""

import re
from typing import NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest
from agentcron.core.delivery.deadlines import LONGEST_UNLEASED_MS
from agentcron.core.delivery.interfaces import Action, Owner, Uptime, extensions_of
from agentcron.core.delivery.retries import is_success, result_code
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Check, Seen, Watch
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import changes

_ETAG = re.compile("[ -~]{1,512}")


class CheckRequest(NamedTuple):
    """A check that has yet to be answered, as a `JobRequest`."""

    job: Job
    run: Run
    watch: Watch
    state: Check
    first_due_at_ms: None = None

    @property
    def may_begin(self) -> bool:
        return not self.job.is_suspended

    def timeout_ms(self, tx: Transaction) -> int:
        return min(self.job.spec.settings.timeout_ms, LONGEST_UNLEASED_MS)

    def begin(self, tx: Transaction, owner: Owner) -> Action | None:
        job, run, watch, check, _ = self
        try:
            action = extensions_of(tx).source.probe(tx, job, watch)
        except Refusal as problem:
            changes.fail(tx, job, run, check, problem)
            return None
        check.turn = watch.next_turn()
        if watch.url_digest != (url_digest := digest(action.url)):
            watch.url_digest, watch.seen = url_digest, None
        if watch.seen and watch.seen.etag:
            action.headers["If-None-Match"] = tx.cipher.unseal(watch.seen.etag)
        return action

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None:
        job, run, watch, check, _ = self
        check.sent_at_ms, check.duration_ms = sent_at_ms, reply.duration_ms
        check.status_code = reply.status
        try:
            seen = _seen(tx, watch, check, reply)
        except Refusal as problem:
            changes.fail(tx, job, run, check, problem)
            return
        # Of two checks that overlap, the one that began later has the newer value.
        if watch.seen is None or watch.seen.turn < seen.turn:
            watch.seen = seen
        changes.settle(tx, job, run, watch, check, watch.seen.reading)

    def withdraw(self, tx: Transaction) -> None:
        pass

    def lose(self, tx: Transaction) -> int:
        self.state.losses += 1
        return self.state.losses


def open_checks(job: Job) -> list[CheckRequest]:
    # Changing a watch cancels its open checks, so an open one's watch is the job's.
    if (watch := job.watch) is None:
        return []
    runs = (run for run in job.open_runs if run.is_checking)
    return [CheckRequest(job, run, watch, run.check) for run in runs if run.check]


def _seen(tx: Transaction, watch: Watch, check: Check, reply: Reply) -> Seen:
    if reply.status == 304 and watch.seen:
        return Seen(watch.seen.reading, check.turn, watch.seen.etag)
    if not is_success(reply):
        raise Refusal(result_code(reply), _problem_with(reply))
    etag = reply.headers.get("etag", "")
    sealed_etag = tx.cipher.seal(etag) if _ETAG.fullmatch(etag) else None
    return Seen(extensions_of(tx).source.read(tx, watch, reply), check.turn, sealed_etag)


def _problem_with(reply: Reply) -> str:
    if reply.status is None:
        return f"The API gave no answer: {reply.failure}."
    advice = " Redirects are not followed." if reply.status in (301, 302, 303, 307, 308) else ""
    return f"The API answered {reply.status}.{advice}"
