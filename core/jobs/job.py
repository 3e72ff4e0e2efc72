"""A job is a schedule, a target and the runs still open. It is stored and changed as one record.

Each part has a file of its own. This one holds what can be told only from several of them.
"""

from typing import Literal

import msgspec

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.jobs.credentials import Access
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.options import NO_OPTIONS
from agentcron.core.jobs.ownership import Named, Origin, Ownership
from agentcron.core.jobs.pacing import budget_wait_ms
from agentcron.core.jobs.progress import Failures, Progress
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.spec import Spec
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.schedules.schedule import Interval, Once, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.storage.table import Stored

UNVERIFIED_RETENTION_MS = DAY_MS
TAKEN_WITHIN_MS = 50 * SECOND_MS
"""A trigger that is on offer for longer shows that nobody is taking them.

It is shorter than the closest that two occurrences can be, since the second replaces the first.
"""

JobStatus = Literal["pending_verification", "active", "paused", "completed", "disabled", "deleted"]


class Job(Stored, kw_only=True):
    id: str
    key: str | None = None
    """The name by which an embedding program knows it."""
    status: JobStatus
    status_reason: str | None = None
    created_at_ms: int
    updated_at_ms: int

    spec: Spec
    target: Destination = msgspec.field(default_factory=Destination)
    access: Access = msgspec.field(default_factory=Access)
    progress: Progress = msgspec.field(default_factory=Progress)
    failures: Failures = msgspec.field(default_factory=Failures)
    watch: Watch | None = None
    owner: Ownership | None = None
    named: Named | None = None
    origin: Origin | None = None

    @property
    def timing(self) -> Schedule | Timing:
        """Its schedule, as its bounds, jitter, quiet hours and last directive have moved it."""
        return self.timing_of(self.spec.schedule)

    @property
    def is_enabled(self) -> bool:
        return self.status == "active" and (self.named is None or self.named.enabled)

    @property
    def is_suspended(self) -> bool:
        """Whether its agent is inactive or halted."""
        return self.owner is not None and self.owner.suspended

    @property
    def is_stopped_by_reply(self) -> bool:
        if self.named:
            return self.named.stopped_by_reply and self.status != "deleted"
        return self.status_reason == "stopped_by_reply"

    @property
    def chosen_at_ms(self) -> int | None:
        """The occurrence that a reply asked for, until it is recorded."""
        at_ms = self.progress.steering.at_ms if self.progress.steering else None
        return at_ms if at_ms and at_ms > self.progress.last_occurrence_ms else None

    @property
    def awaits_directive(self) -> bool:
        """Whether it is a loop whose open run has yet to say when the next one is."""
        return self.spec.is_loop and any(not run.is_requested for run in self.open_runs)

    @property
    def is_unfinished(self) -> bool:
        """Whether it is a timer that has yet to fire, or a loop that has more to do."""
        steering = self.progress.steering
        has_pace = self.spec.is_loop and steering is not None and steering.pace_ms is not None
        is_owed = self.timing.next_after(self.progress.last_occurrence_ms) is not None
        return is_owed or has_pace or self.awaits_directive

    @property
    def has_run_enough(self) -> bool:
        max_runs = self.spec.settings.max_runs
        return max_runs is not None and self.progress.run_count >= max_runs

    @property
    def open_runs(self) -> list[Run]:
        return [run for run in self.progress.runs if run.status == "pending"]

    @property
    def unheld_runs(self) -> list[Run]:
        """The open runs that may go on. While its agent is stopped, only those in flight do."""
        runs = self.open_runs
        return [run for run in runs if run.is_in_flight] if self.is_suspended else runs

    @property
    def untaken_at_ms(self) -> int | None:
        """When its oldest offer will have waited too long, unless that has been noted already."""
        offers_ms = [
            run.attempts[-1].offered_at_ms or 0 for run in self.unheld_runs if run.is_on_offer
        ]
        if not offers_ms or self.target.untaken_since_ms is not None:
            return None
        since_ms = max(min(offers_ms), self.progress.armed_at_ms, self.target.attended_at_ms)
        return since_ms + TAKEN_WITHIN_MS

    @property
    def next_dispatch_at_ms(self) -> int | None:
        """Its next occurrence, unless that must wait for a late run to end."""
        return None if self.progress.backlogged and self.open_runs else self.progress.next_due_at_ms

    @property
    def wake_at_ms(self) -> int | None:
        """When the worker next has something to do for this job."""
        challenge = self.target.verification.request if self.target.verification else None
        duties_ms = [
            self.next_dispatch_at_ms,
            self.owner.initial_due_at_ms if self.owner else None,
            self.access.claim_by_ms,
            challenge.wake_at_ms if challenge else None,
            self.untaken_at_ms,
            self.progress.backfill_at_ms,
            *[run.wake_at_ms for run in self.unheld_runs],
        ]
        return min([at_ms for at_ms in duties_ms if at_ms is not None], default=None)

    @property
    def expires_at_ms(self) -> int | None:
        if self.status == "pending_verification" and self.target.verification:
            return self.target.verification.expires_at_ms + UNVERIFIED_RETENTION_MS
        return None

    @property
    def ended_at_ms(self) -> int | None:
        """Since when it has been kept only for the sake of its runs."""
        is_spent_hand_on = self.origin and self.status == "completed" and not self.progress.runs
        is_over = is_spent_hand_on or self.status == "deleted"
        return self.updated_at_ms if is_over else None

    def timing_of(self, schedule: Schedule) -> Schedule | Timing:
        options, steering = self.spec.options, self.progress.steering
        steered_at_ms = steering.at_ms if steering else None
        if options is NO_OPTIONS and steered_at_ms is None:
            return schedule
        offset_ms = options.offset_ms(self.id, schedule)
        return Timing(
            schedule,
            offset_ms,
            options.starts_at_ms,
            options.ends_at_ms,
            steered_at_ms,
            options.quiet,
        )

    def schedule_after_firing(self, at_ms: int) -> Schedule:
        """An agent's interval starts again each time that it fires. No other schedule moves."""
        schedule = self.spec.schedule
        if self.owner is None or not isinstance(schedule, Interval):
            return schedule
        offset_ms = self.spec.options.offset_ms(self.id, schedule)
        return schedule.started_at(at_ms - at_ms % SECOND_MS - offset_ms)

    def resumes_after_ms(self, now_ms: int) -> int:
        """Where it goes on from after a stop: a timetable from now, and a timer however late."""
        last_ms = self.progress.last_occurrence_ms
        return last_ms if isinstance(self.spec.schedule, Once) else max(last_ms, now_ms)

    def intended_next_ms(self, now_ms: int) -> int | None:
        """When it would fire next if its agent were running."""
        if not self.is_enabled:
            return None
        return self.progress.next_run_at_ms or self.timing.next_after(self.resumes_after_ms(now_ms))

    def budget_wait_ms(self, at_ms: int) -> int:
        per_day = self.spec.options.max_runs_per_day
        return budget_wait_ms(self.progress.budget_spent_at_ms, per_day, at_ms)

    def mark_revised(self, now_ms: int) -> None:
        """Note a change, so that whoever holds a named schedule's ETag must read it again."""
        self.updated_at_ms = now_ms
        if self.named:
            self.named.revision += 1
