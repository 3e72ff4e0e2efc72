"""Bugs to plant in the real core, each with the check that must catch it and what it must say."""

from math import inf
from types import SimpleNamespace

from agentcron.core.jobs import lifecycle
from agentcron.core.schedules.schedule import Once
from tests.simulation.planting import Rewrite, Wrap


def _send_the_conflicts_too(real, dispatcher, plans):
    real(dispatcher, plans)
    if plans:
        dispatcher._sender.send(dispatcher._unconfirmed)
        dispatcher._unconfirmed = []


def _number_the_miss(real, tx, job, *args):
    run = real(tx, job, *args)
    job.progress.run_count += run is not None
    return run


def _arm_by_the_clock_alone(real, tx, job):
    last_ms = job.progress.last_occurrence_ms
    job.progress.last_occurrence_ms = min(last_ms, tx.now_ms)
    real(tx, job)
    job.progress.last_occurrence_ms = last_ms


def _deliver_by_sending(real, tx, event):
    real(tx, event)
    if event.run.check:
        event.job.watch.delivered_fingerprint = event.run.check.reading.fingerprint


def _take_any_answer(real, tx, job, token):
    tokens = [run.check.token for run in job.open_runs if run.check and run.check.token]
    return real(tx, job, token) or (real(tx, job, tokens[0]) if tokens else None)


def _only_peek(real, tx, *args):
    return real(SimpleNamespace(get=lambda table, name: tx.peek(table, [name])[0]), *args)


def _keep_the_revision(real, tx, job, *args, **kwargs):
    revision = job.named and job.named.revision
    real(tx, job, *args, **kwargs)
    if job.named:
        job.named.revision = revision


def _forget_that_the_timer_fired(real, tx, job, *args):
    was_due = (job.progress.next_run_at_ms or inf) <= tx.now_ms
    real(tx, job, *args)
    if was_due and job.named and isinstance(job.spec.schedule, Once):
        job.named.enabled, job.progress.last_occurrence_ms = True, 0


def _forget_the_last_directive(real, tx, job, run, directive):
    if directive:
        run.steering = None
    real(tx, job, run, directive)


def _overlook_edits(real, tx, job, run, directive):
    run.edit_count = job.progress.edit_count
    real(tx, job, run, directive)


def _forget_the_delay(real, tx, job, run, status, reason):
    if status == "failed" and job.progress.steering:
        job.progress.steering.pace_ms = None
    real(tx, job, run, status, reason)


def _number_the_offer(real, inbox, tx, job, run, owner):
    if not run.number:
        lifecycle.number_run(tx, job, run)
    real(inbox, tx, job, run, owner)


PLANTS = {
    "sends although its commit met a conflict": Wrap(
        "worker.dispatcher:Dispatcher._commit",
        _send_the_conflicts_too,
        "committed_before_sent",
        "no commit of its own",
    ),
    "takes any write for its own after an error": Rewrite(
        "worker.dispatcher:Dispatcher._confirm",
        "record.version == plan.written.version",
        "record.version != plan.read.version",
        "committed_before_sent",
        "no commit of its own",
    ),
    "dispatches without a condition": Rewrite(
        "worker.dispatcher:Dispatcher._commit",
        "[plan.change for",
        "[plan.change._replace(expect={}) for",
        "nothing_is_dispatched_once_stopped",
        "started an attempt after a",
    ),
    "records outcomes without a condition": Rewrite(
        "worker.recorder:record_outcomes",
        "list(changes.values())",
        "[change._replace(expect={}) for change in changes.values()]",
        "acknowledged_writes_survive",
        "undid an edit",
    ),
    "acknowledges a commit that failed": Rewrite(
        "storage.engine:Engine._commit",
        "record.version == versions[record.key]",
        "True",
        "acknowledged_writes_were_made",
        "written 0 times",
    ),
    "records an outcome under its successor's token": Rewrite(
        "delivery.requests:find_by_token",
        "request.state.token == token",
        "request.state.token",
        "results_are_never_overwritten",
        "closed an attempt that",
    ),
    "sends after the clock was set back": Wrap(
        "worker.outcomes:Outcome.may_leave",
        lambda real, outcome, now_ms: real(outcome, max(now_ms, outcome.send.decided_at_ms)),
        "never_early",
        "ms early",
    ),
    "sends however long it stalled": Wrap(
        "worker.outcomes:Outcome.may_leave",
        lambda real, outcome, now_ms: real(outcome, min(now_ms, outcome.send.decided_at_ms)),
        "committed_before_sent",
        "ms after its start",
    ),
    "repeats an occurrence after the clock was set back": Wrap(
        "jobs.lifecycle:arm",
        _arm_by_the_clock_alone,
        "each_occurrence_is_recorded_once",
        "but counts to",
    ),
    "drops what is due when a job is stopped": Rewrite(
        "jobs.lifecycle:disarm",
        "log_missed(tx, job, unrecorded(job, until_ms=tx.now_ms), cause)",
        "pass",
        "each_occurrence_is_recorded_once",
        "dropped the occurrence",
    ),
    "supersedes a run that never left": Rewrite(
        "jobs.lifecycle:overtake",
        "run.awaits_our_resend",
        "False",
        "delivered_at_least_once",
        "is superseded, but never reached",
    ),
    "misses what is inside the window": Rewrite(
        "delivery.catchup:by_policy",
        "catchup_window_sec * SECOND_MS",
        "catchup_window_sec",
        "misses_have_true_causes",
        "untrue cause outside_catchup_window",
    ),
    "uses up a run number on a miss": Wrap(
        "jobs.lifecycle:log_missed",
        _number_the_miss,
        "run_numbers_have_no_gaps",
        "are numbered",
    ),
    "counts a run again at each save": Rewrite(
        "stats.tallies:count_run",
        "run.counted = sample",
        "pass",
        "service_tallies_equal_the_log",
        "too many",
    ),
    "leaves its attempts in flight at shutdown": Wrap(
        "worker.worker:Worker.finish",
        lambda *_: None,
        "finishing_records_what_was_sent",
        "left an attempt in flight",
    ),
    "never finds a lost attempt": Wrap(
        "delivery.deadlines:overdue_at_ms",
        lambda real, *args: real(*args) + 10**9,
        "everything_settles",
        "has an open run",
    ),
    "gives up on an attempt before its timeout": Wrap(
        "delivery.deadlines:overdue_at_ms",
        lambda _real, decided_at_ms, timeout_ms: decided_at_ms + timeout_ms // 2,
        "no_duplicate_without_a_fault",
        "sent again after a 200",
    ),
    "draws a delivery id at random": Rewrite(
        "jobs.lifecycle:open_run",
        'None if kind == "manual" else occurrence_id(job, at_ms)',
        "None",
        "ids_follow_from_the_occurrence",
        "goes out as",
    ),
    "sends again at once, however often it was lost": Wrap(
        "delivery.retries:resend_wait_ms",
        lambda *_: 0,
        "a_lost_attempt_keeps_its_turn",
        "does not wait 4000 ms",
    ),
    "uses up attempts on a receiver that is away": Wrap(
        "delivery.retries:is_away",
        lambda *_: False,
        "retries_last_as_long_as_the_settings_say",
        "is failed at failure",
    ),
    "lets a timer pass with a pause": Wrap(
        "jobs.job:Job.resumes_after_ms",
        lambda _real, _job, now_ms: now_ms,
        "each_occurrence_is_recorded_once",
        "was never recorded",
    ),
    "counts a miss when it was due": Rewrite(
        "stats.tallies:count_run",
        "run.found_missed_at_ms or run.scheduled_at_ms",
        "run.scheduled_at_ms",
        "service_tallies_equal_the_log",
        "'missed'",
    ),
    "retries while its agent is inactive": Rewrite(
        "delivery.requests:begin_due",
        "request.may_begin",
        'state.outcome == "scheduled"',
        "retries_wait_while_inactive",
        "while its agent was inactive",
        "agents",
    ),
    "makes room with a timer that has yet to fire": Wrap(
        "agents.schedules:_is_spent",
        lambda _real, job: isinstance(job.spec.schedule, Once),
        "only_a_spent_timer_makes_room",
        "had more to do",
        "agents",
    ),
    "waits for a clock that was hours ahead": Wrap(
        "worker.rewinder:Rewinder.is_rewinding",
        lambda *_: False,
        "schedules_go_on_from_the_corrected_time",
        "for its next occurrence",
        "setbacks",
    ),
    "repairs only the steps back that a worker saw": Wrap(
        "worker.rewinder:Rewinder.patrol",
        lambda *_: None,
        "schedules_go_on_from_the_corrected_time",
        "for its next occurrence",
        "setbacks",
    ),
    "dispatches without expecting the organization": Wrap(
        "agents.agent_repository:is_halted",
        _only_peek,
        "nothing_is_claimed_once_stopped",
        "while its organization was halted",
        "agents",
    ),
    "leaves retries waiting at a halt": Rewrite(
        "agents.setup:update_agent",
        "cancel_runs=is_stopped_dead",
        "cancel_runs=False",
        "a_halt_cancels_retries",
        "after a halt",
        "agents",
    ),
    "keeps the revision at a fence": Wrap(
        "agents.setup:_fence",
        _keep_the_revision,
        "nothing_fenced_is_dispatched",
        "in force",
        "agents",
    ),
    "fires an overdue timer after a fence": Rewrite(
        "agents.setup:_fence",
        "job.named.enabled = False",
        "pass",
        "claims_follow_the_timetable",
        "not None",
        "agents",
    ),
    "leaves a claimed timer enabled": Wrap(
        "delivery.catchup:oldest_once",
        _forget_that_the_timer_fired,
        "no_instant_is_recorded_twice",
        "repeats the succeeded",
        "agents",
    ),
    "lets each attempt of a run steer": Wrap(
        "delivery.steering:steer",
        _forget_the_last_directive,
        "a_directive_applies_once",
        "steered again",
        "steering",
    ),
    "steers over an edit": Wrap(
        "delivery.steering:steer",
        _overlook_edits,
        "the_owner_outranks_a_directive",
        "over a later pause or edit",
        "steering",
    ),
    "ends a loop at a failure": Rewrite(
        "jobs.lifecycle:_set_pace",
        'run.status == "succeeded" and not has_asked',
        "not has_asked",
        "a_loop_outlives_failure",
        "ended after ['failed']",
        "steering",
    ),
    "forgets a loop's delay at a failure": Wrap(
        "jobs.lifecycle:end_run",
        _forget_the_delay,
        "a_loop_outlives_failure",
        "later than its delay",
        "steering",
    ),
    "has no budget": Wrap(
        "jobs.pacing:budget_wait_ms", lambda *_: 0, "limits_hold", "max_runs_per_day is", "steering"
    ),
    "hands out a trigger that is held": Wrap(
        "targets.inbox:_can_take",
        lambda *_: True,
        "one_consumer_holds_a_trigger",
        "two consumers hold",
        "steering",
    ),
    "numbers a trigger that nobody took": Wrap(
        "targets.inbox:Inbox.begin",
        _number_the_offer,
        "an_untaken_trigger_uses_nothing",
        "in 0 takes",
        "steering",
    ),
    "takes a value that was sent for delivered": Wrap(
        "watches.last_told:note_sent",
        _deliver_by_sending,
        "only_a_change_wakes_and_every_change_does",
        "never delivered",
        "watching",
    ),
    "records a stalled worker's check": Wrap(
        "delivery.requests:find_by_token",
        _take_any_answer,
        "a_check_belongs_to_its_holder",
        "another's check",
        "watching",
    ),
    "renews no lease": Wrap(
        "worker.leases:renew_leases",
        lambda *_: None,
        "a_healthy_worker_keeps_its_lease",
        "taken for lost",
        "targets",
    ),
    "takes a broken connection for an absence": Wrap(
        "targets.request:RequestTarget.judge",
        lambda real, self, recipe, job, reply: real(
            self, recipe, job, reply._replace(is_unsent=True)
        ),
        "work_is_repeated_only_after_a_loss",
        "was begun 2 times",
        "targets",
    ),
    "lets paid runs overlap": Wrap(
        "delivery.preconditions:forbids_overlap",
        lambda *_: False,
        "runs_of_one_job_do_not_overlap",
        "in flight at once",
        "targets",
    ),
    "hands nothing on after a lost attempt": Wrap(
        "targets.hand_on:hand_on",
        lambda real, tx, event: None if event.run.count("lost") else real(tx, event),
        "every_answer_is_kept_and_handed_on_once",
        "was handed on as []",
        "targets",
    ),
}
