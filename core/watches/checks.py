"""A check asks a watch's source how things stand. This sends it, and takes in the answer."""

from typing import NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import digest
from agentcron.core.delivery.attempts import keep_answer
from agentcron.core.delivery.deadlines import LONGEST_UNLEASED_MS
from agentcron.core.delivery.interfaces import Action, Call, Owner, Uptime, source_of
from agentcron.core.delivery.retries import has_content, result_code
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import Answer
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Check, Reading, Seen, Watch
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches import changes, manners
from agentcron.core.watches.findings import finding_in
from agentcron.core.watches.snapshots import save_snapshot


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
        source = source_of(tx, watch)
        try:
            manners.require_welcome(tx, watch)
            action = source.probe(tx, job, run, watch)
            check.compared_with = watch.delivered_fingerprint if source.reports_changes else None
            if isinstance(action, Call):
                action = self._polite(tx, action)
        except Refusal as problem:
            changes.fail(tx, job, run, check, problem)
            return None
        check.turn = watch.next_turn()
        return action

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None:
        job, run, watch, check, _ = self
        check.sent_at_ms, check.duration_ms = sent_at_ms, reply.duration_ms
        check.status_code = reply.status
        if source_of(tx, watch).reports_changes and reply.status != 304:
            manners.note_retry_after(tx, watch, reply)
        try:
            if self._must_ask_again(tx, reply):
                check.due_at_ms = max(tx.now_ms, check.due_at_ms)
                return
            seen = self._seen(tx, reply)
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

    def _polite(self, tx: Transaction, action: Call) -> Call:
        watch, check, url_digest = self.watch, self.state, digest(action.url)
        action = manners.redirected(tx, check, action)
        if watch.seen and watch.url_digest != url_digest:
            watch.seen.etag = watch.seen.last_modified = None
        watch.url_digest = url_digest
        if watch.seen and action.method == "GET" and watch.seen.reading.holds_for(check):
            manners.ask_only_if_changed(tx, action, watch.seen)
        return action

    def _must_ask_again(self, tx: Transaction, reply: Reply) -> bool:
        """After a redirect, or if what it was compared with is no longer the last one delivered."""
        watch, check = self.watch, self.state
        return source_of(tx, watch).reports_changes and (
            manners.note_redirect(tx, check, reply)
            or check.compared_with != watch.delivered_fingerprint
        )

    def _seen(self, tx: Transaction, reply: Reply) -> Seen:
        job, run, watch, check, _ = self
        seen = watch.seen
        if reply.status == 304 and seen and (seen.etag or seen.last_modified):
            return Seen(seen.reading, check.turn, seen.etag, seen.last_modified)
        if not has_content(reply):
            raise Refusal(result_code(reply), _problem_with(reply))
        finding = finding_in(reply)
        if finding.remarks:
            keep_answer(tx, job, run, Answer(finding.remarks, exit_code=reply.exit_code or None))
        if finding.problem:
            raise Refusal(*finding.problem)
        salt = f"{watch.edition}:" if finding.snapshot_json else ""
        reading = Reading(
            tx.deployment.fingerprint(f"{salt}watch:{finding.identity}"),
            finding.size_bytes,
            seal_text(tx, finding.value_json or ""),
        )
        if finding.snapshot_json:
            save_snapshot(tx, job, reading.fingerprint, finding.snapshot_json)
        if finding.change_json and reading.fingerprint != check.compared_with:
            reading.change_json = tx.cipher.seal(finding.change_json)
            reading.compared_with = check.compared_with
        last_modified = manners.last_modified_of(tx, reply) if finding.snapshot_json else None
        return Seen(reading, check.turn, manners.etag_of(tx, reply), last_modified)


def open_checks(job: Job) -> list[CheckRequest]:
    # Changing a watch cancels its open checks, so an open one's watch is the job's.
    if (watch := job.watch) is None:
        return []
    runs = (run for run in job.open_runs if run.is_checking)
    return [CheckRequest(job, run, watch, run.check) for run in runs if run.check]


def _problem_with(reply: Reply) -> str:
    if reply.failure == "not_started":
        return f"{explain('command_not_started')}."
    if reply.status is None:
        return f"The source gave no answer. {explain(result_code(reply))}."
    advice = " Redirects are not followed." if reply.status in manners.REDIRECTS else ""
    return f"The source answered {reply.status}.{advice}"
