"""An agent's schedules fire when they are owed, once, and never past a stop or a fence."""

from tests.simulation.checks.attempts import undelivered
from tests.simulation.history import Write


def nothing_is_claimed_once_stopped(_sim, story):
    is_enabled = True
    for step in story.steps:
        if step.call:
            is_enabled = step.call.details.get("enabled", is_enabled)
        stops = {
            "its agent was halted": step.after.is_halted,
            "its organization was halted": step.after.organization_is_halted,
            "its agent was inactive": not step.after.is_active,
            "its agent was deleted": step.after.is_deleted,
            "it was disabled or deleted": not is_enabled,
        }
        for run in step.claims:
            yield from (f"{run['id']} was claimed while {why}" for why in stops if stops[why])


def a_halt_cancels_retries(_sim, story):
    """An attempt committed before the halt may still leave. `committed_before_sent` bounds that."""
    open_ids, halted_ids = set(), set()
    for step in story.steps:
        if step.revision:
            open_ids = {run["id"] for run in step.revision.runs}
        if step.after.is_stopped_dead:
            halted_ids |= open_ids
        for run, _ in step.revision.started if step.revision else ():
            if run["id"] in halted_ids:
                yield f"{step.revision.process} started an attempt of {run['id']} after a halt"


def retries_wait_while_inactive(sim, story):
    for step in story.steps:
        if step.revision and not step.after.is_active:
            sim.totals["runs_held"] += any(run["status"] == "pending" for run in step.revision.runs)
            for run, _ in step.revision.started:
                yield f"an attempt of {run['id']} started while its agent was inactive"


def only_a_spent_timer_makes_room(sim, story):
    timer_ms, recorded_ms, is_deleted = None, 0, False
    for step in story.steps:
        if step.call and "timetable" in step.call.details:
            timer_ms = step.call.details["timetable"].timer_ms
        if not step.revision:
            continue
        was_deleted, is_deleted = is_deleted, step.revision.job["status"] == "deleted"
        if is_deleted and not (was_deleted or step.call or step.after.is_deleted):
            sim.totals["timers_made_room"] += 1
            if step.revision.runs or not timer_ms or timer_ms > recorded_ms:
                yield "it was deleted to make room, though it had more to do"
        recorded_ms = max([recorded_ms, *(run["scheduled_at_ms"] for run in step.revision.runs)])


def nothing_fenced_is_dispatched(_sim, story):
    """A fence voids the revision, and a claim takes the one in force to the next."""
    number, is_deleted = 0, False
    for step in story.steps:
        named = step.revision.job.get("named") if step.revision else None
        written = named.get("revision", 1) if named else number
        if step.claims and step.after.awaits_fence and not step.after.is_stopped_dead:
            yield f"{step.claims[0]['id']} was claimed after a halt that no fence had ended"
        if number and step.claims and written != number + 1:
            yield f"a claim wrote revision {written} over revision {number}"
        if number and step.fences and not is_deleted and written <= number:
            yield f"a fence left revision {number} in force"
        number = written
        is_deleted |= bool(step.revision) and step.revision.job["status"] == "deleted"


def no_instant_is_recorded_twice(_sim, story):
    """So a timer is claimed once, whatever is enabled, activated or reset afterwards."""
    seen = {}
    for run in story.runs.values():
        if (first := seen.setdefault(run["scheduled_at_ms"], run)) is not run:
            yield f"{run['id']} repeats the {first['status']} {first['id']}"


def claims_follow_the_timetable(sim, story):
    plan = _Plan()
    for step in story.steps:
        yield from plan.record(step)
        yield from plan.follow(step)
        if (
            step.revision
            and (waits_ms := step.revision.job["progress"].get("next_run_at_ms")) != plan.owed_ms
        ):
            yield f"{step.revision.process} left it waiting for {waits_ms}, not {plan.owed_ms}"
    last = story.steps[-1].after
    should_fire = plan.is_enabled and last.is_active and not last.is_stopped_dead
    if should_fire and (plan.owed_ms or 0) <= sim.wall_ms:
        yield f"it should be firing, but waits for {plan.owed_ms}"


def claimed_runs_are_delivered(_sim, story):
    """Disabling or deleting a schedule leaves a run its retries. Deactivating holds them."""
    halted = [step.revision for step in story.steps if step.revision and step.after.is_stopped_dead]
    halted_ids = {run["id"] for revision in halted for run in revision.runs}
    yield from undelivered(story, halted_ids, may_wait=not story.steps[-1].after.is_active)


def receipts_commit_with_their_effects(sim, _stories):
    made = [id(event.call) for event in sim.history.events if isinstance(event, Write)]
    for call in sim.history.calls:
        if "agent_id" in call.details and not call.acknowledged <= made.count(id(call)) <= 1:
            yield f"a {call.kind} at {call.now_ms} was written {made.count(id(call))} times"


class _Plan:
    """What one schedule owes next, by the owner's calls and the times of its claims."""

    def __init__(self):
        self.timetable = self.owed_ms = None
        self.is_enabled = self._was_found_halted = False
        self._anchor_ms = self._recorded_ms = 0

    def record(self, step):
        for run in step.revision.new_runs if step.revision else ():
            at_ms = None
            for _ in range(max(1, run["missed_count"])):
                at_ms = self.owed_ms
                self.owed_ms = at_ms and self.timetable.next_after(self._anchor_ms, at_ms)
            if at_ms != run["scheduled_at_ms"]:
                yield f"{run['id']} is dated {run['scheduled_at_ms']}, but {at_ms} was owed"
            self._recorded_ms = max(self._recorded_ms, run["scheduled_at_ms"])

    def follow(self, step):
        if step.claims:
            claimed_ms = step.claims[0]["attempts"][0]["sent_at_ms"]
            yield from self._drop(claimed_ms)
            self.is_enabled = self.timetable.timer_ms is None
            self._anchor_ms = claimed_ms - claimed_ms % 1000
            self._arm(claimed_ms)
        elif step.now_ms is None:
            # A worker that finds the organization halted does not wait for the operator's mark.
            is_suspended = step.revision and step.revision.job["owner"].get("suspended")
            if is_suspended and step.after.organization_is_halted:
                self.owed_ms, self._was_found_halted = None, step.after.is_armed
        else:
            yield from self._follow_the_owner(step)

    def _follow_the_owner(self, step):
        details = step.call.details if step.call else {}
        timetable = details.get("timetable", self.timetable)
        is_enabled = details.get("enabled", self.is_enabled)
        is_retimed = not self.timetable or timetable.request != self.timetable.request
        if is_retimed or is_enabled != self.is_enabled:
            yield from self._drop(step.now_ms)
            self._anchor_ms = step.now_ms - step.now_ms % 1000
        self.timetable, self.is_enabled = timetable, is_enabled
        if step.fences:
            self.owed_ms = None
            self.is_enabled &= not 0 < (timetable.timer_ms or 0) <= step.now_ms
        # No edit undoes what that worker did. The mark follows, and then the reset.
        self._was_found_halted &= step.after.is_armed
        is_armed = step.after.is_armed and not self._was_found_halted
        if not is_armed and timetable.timer_ms:
            self.owed_ms = None
        elif not is_armed:
            yield from self._drop(step.now_ms)
        elif step.revision or not step.before.is_armed:
            self._arm(step.now_ms)

    def _drop(self, now_ms):
        if self.owed_ms is not None and self.owed_ms <= now_ms:
            yield f"the occurrence at {self.owed_ms} was dropped without a record"
        self.owed_ms = None

    def _arm(self, now_ms):
        if self.is_enabled and self.owed_ms is None:
            after_ms = max(now_ms, self._recorded_ms)
            timetable = self.timetable
            self.owed_ms = timetable.timer_ms or timetable.next_after(self._anchor_ms, after_ms)
