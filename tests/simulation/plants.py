"""Bugs to plant in the real core, each with the check that must catch it and what it must say."""

import inspect
import pkgutil
import textwrap
from typing import NamedTuple


class Plant(NamedTuple):
    function: str
    correct: str
    broken: str
    check: str
    finding: str
    workload: str = "jobs"

    def apply(self, monkeypatch):
        """Swaps the function's code, which reaches callers that imported it by name as well."""
        function = pkgutil.resolve_name(f"agentcron.core.{self.function}")
        source = textwrap.dedent(inspect.getsource(function))
        if source.count(self.correct) != 1:
            raise LookupError(f"{self.function} must hold {self.correct!r} once. Update the plant.")
        scope = {}
        exec(source.replace(self.correct, self.broken), function.__globals__, scope)
        monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)


PLANTS = {
    "sends although its commit met a conflict": Plant(
        "delivery.dispatcher:Dispatcher._commit",
        "if committed:",
        "if True:",
        "committed_before_sent",
        "no commit of its own",
    ),
    "takes any write for its own after an error": Plant(
        "delivery.dispatcher:Dispatcher._confirm",
        "record.version == plan.written.version",
        "record.version != plan.read.version",
        "one_delivery_id_per_occurrence",
        "went out as",
    ),
    "dispatches without a condition": Plant(
        "delivery.dispatcher:Dispatcher._commit",
        "[plan.change for",
        "[plan.change._replace(expect={}) for",
        "nothing_is_dispatched_once_stopped",
        "started an attempt after a",
    ),
    "records outcomes without a condition": Plant(
        "delivery.recorder:record_outcomes",
        "*changes.values()",
        "*(change._replace(expect={}) for change in changes.values())",
        "acknowledged_writes_survive",
        "undid an edit",
    ),
    "acknowledges a commit that failed": Plant(
        "engine:Engine._commit",
        "record.version == versions[record.key]",
        "True",
        "acknowledged_writes_were_made",
        "written 0 times",
    ),
    "records an outcome under its successor's token": Plant(
        "delivery.recorder:_apply",
        "attempt.token != send.token",
        "attempt.token is None",
        "results_are_never_overwritten",
        "closed an attempt that",
    ),
    "sends after the clock was set back": Plant(
        "delivery.sender:_may_leave",
        "send.decided_at_ms <= now_ms <=",
        "now_ms <=",
        "never_early",
        "ms early",
    ),
    "sends however long it stalled": Plant(
        "delivery.sender:_may_leave",
        " <= send.decided_at_ms + LEAVE_WITHIN_MS",
        "",
        "committed_before_sent",
        "ms after its start",
    ),
    "repeats an occurrence after the clock was set back": Plant(
        "jobs.lifecycle:advance",
        "max(past_ms, job.last_occurrence_ms)",
        "past_ms",
        "each_occurrence_is_recorded_once",
        "but counts to",
    ),
    "drops what is due when a job is stopped": Plant(
        "jobs.lifecycle:_stop",
        "until_ms=tx.now_ms",
        "until_ms=0",
        "each_occurrence_is_recorded_once",
        "dropped the occurrence",
    ),
    "supersedes a run that never left": Plant(
        "jobs.lifecycle:overtake",
        "run.awaits_our_resend",
        "False",
        "delivered_at_least_once",
        "is superseded, but never reached",
    ),
    "misses what is inside the window": Plant(
        "delivery.catchup:dispatch_due",
        "catchup_window_sec * SECOND_MS",
        "catchup_window_sec",
        "misses_have_true_causes",
        "untrue cause outside_catchup_window",
    ),
    "uses up a run number on a miss": Plant(
        "jobs.lifecycle:log_missed",
        "job.runs.append(run)",
        "job.runs.append(run); job.run_count += 1",
        "run_numbers_have_no_gaps",
        "are numbered",
    ),
    "counts a run again at each save": Plant(
        "stats.tallies:count_run",
        "run.counted = sample",
        "pass",
        "service_tallies_equal_the_log",
        "too many",
    ),
    "leaves its attempts in flight at shutdown": Plant(
        "delivery.worker:Worker.finish",
        "self._sender.withdraw_waiting()",
        "return",
        "finishing_records_what_was_sent",
        "left an attempt in flight",
    ),
    "never finds a lost attempt": Plant(
        "delivery.timing:overdue_at_ms",
        "+ RECORD_GRACE_MS",
        "+ RECORD_GRACE_MS * 10**6",
        "everything_settles",
        "has an open run",
    ),
    "gives up on an attempt before its timeout": Plant(
        "delivery.timing:overdue_at_ms",
        "LEAVE_WITHIN_MS + timeout_ms + RECORD_GRACE_MS",
        "timeout_ms // 2",
        "no_duplicate_without_a_fault",
        "sent again after a 200",
    ),
    "dispatches without expecting the organization": Plant(
        "agents.firing:dispatch_due",
        "tx.get(ORGANIZATIONS, organization_id)",
        "tx.peek(ORGANIZATIONS, [organization_id])[0]",
        "nothing_is_claimed_once_stopped",
        "while its organization was halted",
        "agents",
    ),
    "leaves retries waiting at a halt": Plant(
        "agents.setup:update_agent",
        "cancel_runs=is_stopped_dead",
        "cancel_runs=False",
        "a_halt_cancels_retries",
        "after a halt",
        "agents",
    ),
    "keeps the revision at a fence": Plant(
        "agents.timetable:fence",
        "job.named.revision += 1",
        "pass",
        "nothing_fenced_is_dispatched",
        "in force",
        "agents",
    ),
    "fires an overdue timer after a fence": Plant(
        "agents.timetable:fence",
        "job.named.enabled = False",
        "pass",
        "claims_follow_the_timetable",
        "not None",
        "agents",
    ),
    "leaves a claimed timer enabled": Plant(
        "agents.firing:_claim",
        "not isinstance(job.schedule, Once)\n    job.next_run_at_ms = None\n    timetable.arm(",
        "True\n    job.next_run_at_ms = None\n    isinstance(job.schedule, Once) or timetable.arm(",
        "no_instant_is_recorded_twice",
        "repeats the succeeded",
        "agents",
    ),
}
