"""The job: a webhook, a schedule and the runs still open, stored and changed as one."""

from typing import Literal

import msgspec

from agentcron.core.base.instants import DAY_MS, SECOND_MS
from agentcron.core.jobs.credentials import Credential
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.options import NO_OPTIONS, Options
from agentcron.core.jobs.ownership import Named, Owner
from agentcron.core.jobs.pacing import Steering, budget_wait_ms, spend_budget
from agentcron.core.jobs.runs import RETENTION_MS, Attempt, Run
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.verification import Verification
from agentcron.core.schedules.schedule import Once, Schedule
from agentcron.core.schedules.timing import Timing
from agentcron.core.storage.table import Stored

UNVERIFIED_RETENTION_MS = DAY_MS
INITIAL_WAIT_MS = DAY_MS
TAKEN_WITHIN_MS = 50 * SECOND_MS
"""A trigger that lies in an inbox for longer shows that nobody is taking them.

It is shorter than the closest that two occurrences can be, since the second replaces the first.
"""

JobStatus = Literal["pending_verification", "active", "paused", "completed", "disabled", "deleted"]


class Shelved(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """All that the console's index knows about a job."""

    status: JobStatus
    name: str | None = None
    expires_at_ms: int | None = None
    failing: bool = False
    failing_until_ms: int | None = None


class Job(Stored, kw_only=True):
    id: str
    key: str | None = None
    """The name by which an embedding program knows it."""
    name: str | None = None
    status: JobStatus
    status_reason: str | None = None
    created_at_ms: int
    updated_at_ms: int

    schedule: Schedule
    settings: DeliverySettings
    options: Options = NO_OPTIONS
    payload_json: str = "{}"
    owner: Owner | None = None
    named: Named | None = None

    endpoint: Endpoint | None = None
    """Verified, or declared by a trusted program."""
    inbox: bool = False
    """Triggers wait to be taken, and `endpoint` is not used."""
    verification: Verification | None = None
    setup_token_digest: str | None = None
    exempt_from_limits: bool = False
    claim_by_ms: int | None = None
    """Set between verification and the issue of credentials."""
    secrets: list[Credential] = msgspec.field(default_factory=list)
    tokens: list[Credential] = msgspec.field(default_factory=list)

    next_run_at_ms: int | None = None
    """The earliest occurrence not yet recorded. None unless the schedule is running."""
    last_occurrence_ms: int = 0
    """The latest one recorded. Only a clock set back by over an hour can bring it back."""
    armed_at_ms: int = 0
    """When it was last set going. A timer that was overdue by then is not late on our account."""
    backlogged: bool = False
    """Late occurrences are going out one at a time."""
    run_count: int = 0
    runs: list[Run] = msgspec.field(default_factory=list)
    """The open ones. Saving the job moves those that have ended to the run log."""
    consecutive_failures: int = 0
    failing_since_ms: int | None = None
    """Only a success clears it. Resuming starts it, and the count, again."""
    last_failure: str | None = None
    last_miss: tuple[int, str] | None = None
    """When an occurrence was found to be lost, and why, unless a run has succeeded since."""
    untaken_since_ms: int | None = None
    """Set while nobody takes the triggers in its inbox."""
    attended_at_ms: int = 0
    """When its inbox's consumer was last seen to be busy with another trigger."""
    alerted_at_ms: int | None = None

    edit_count: int = 0
    """Edits and pauses. One made after a run began outranks that run's directive."""
    steering: Steering | None = None
    budget_spent_at_ms: list[int] = msgspec.field(default_factory=list)
    shelved: Shelved | None = None
    """What the index holds for this job, so that the next save writes only the difference."""

    @property
    def timing(self) -> Schedule | Timing:
        """When it really fires."""
        options, steered_at_ms = self.options, self.steering.at_ms if self.steering else None
        if options is NO_OPTIONS and steered_at_ms is None:
            return self.schedule
        offset_ms = options.offset_ms(self.id)
        return Timing(
            self.schedule, offset_ms, options.starts_at_ms, options.ends_at_ms, steered_at_ms
        )

    @property
    def is_enabled(self) -> bool:
        return self.status == "active" and (self.named is None or self.named.enabled)

    @property
    def is_loop(self) -> bool:
        """A one-time job that its own replies can arm again."""
        return self.options.steerable and isinstance(self.schedule, Once)

    @property
    def fires_once(self) -> bool:
        return isinstance(self.schedule, Once) and not self.is_loop

    @property
    def awaits_directive(self) -> bool:
        """A loop whose run is open has no next occurrence yet, and is not finished."""
        return self.is_loop and any(not run.is_requested for run in self.open_runs)

    @property
    def is_unfinished(self) -> bool:
        """A timer that has yet to fire, or a loop that has more to do."""
        has_pace = self.is_loop and self.steering is not None and self.steering.pace_ms is not None
        is_owed = self.timing.next_after(self.last_occurrence_ms) is not None
        return is_owed or has_pace or self.awaits_directive

    @property
    def has_run_enough(self) -> bool:
        return self.settings.max_runs is not None and self.run_count >= self.settings.max_runs

    @property
    def has_had_runs(self) -> bool:
        return bool(self.last_occurrence_ms or self.run_count or self.runs)

    def budget_wait_ms(self, at_ms: int) -> int:
        return budget_wait_ms(self.budget_spent_at_ms, self.options.max_runs_per_day, at_ms)

    def use_inbox(self, wanted: bool, now_ms: int) -> None:
        """A trigger that nobody has taken goes out afresh, the new way, as the budget allows."""
        self.inbox, self.untaken_since_ms = wanted, None
        spent_at_ms, per_day = [*self.budget_spent_at_ms], self.options.max_runs_per_day
        for run in self.open_runs:
            if not run.is_on_offer:
                continue
            due_at_ms = max(now_ms, run.scheduled_at_ms)
            if not run.number:
                due_at_ms += budget_wait_ms(spent_at_ms, per_day, due_at_ms)
                spend_budget(spent_at_ms, per_day, due_at_ms)
            run.attempts[-1] = Attempt(due_at_ms=due_at_ms)

    def count_failure(self, at_ms: int, cause: str | None) -> int:
        """Returns how long it has been failing, in milliseconds."""
        self.consecutive_failures += 1
        self.failing_since_ms, self.last_failure = self.failing_since_ms or at_ms, cause
        return at_ms - self.failing_since_ms

    def clear_failures(self) -> None:
        self.consecutive_failures, self.failing_since_ms, self.last_miss = 0, None, None

    def mark_revised(self, now_ms: int) -> None:
        """Whoever holds a named schedule's ETag must now read it again."""
        self.updated_at_ms = now_ms
        if self.named:
            self.named.revision += 1

    @property
    def shown_endpoint(self) -> Endpoint | None:
        """The verified endpoint or, until there is one, the candidate."""
        return self.endpoint or (self.verification.candidate if self.verification else None)

    @property
    def open_runs(self) -> list[Run]:
        return [run for run in self.runs if run.status == "pending"]

    @property
    def is_suspended(self) -> bool:
        return self.owner is not None and self.owner.suspended

    @property
    def unheld_runs(self) -> list[Run]:
        """The open ones that may go on. While its agent is stopped, only those in flight do."""
        return [run for run in self.open_runs if run.is_in_flight or not self.is_suspended]

    @property
    def untaken_at_ms(self) -> int | None:
        """When the inbox will count as unattended, if it does not already."""
        if not self.inbox or self.untaken_since_ms is not None:
            return None
        offers_ms = [
            run.attempts[-1].offered_at_ms or 0 for run in self.unheld_runs if run.is_on_offer
        ]
        if not offers_ms:
            return None
        return max(min(offers_ms), self.armed_at_ms, self.attended_at_ms) + TAKEN_WITHIN_MS

    @property
    def next_dispatch_at_ms(self) -> int | None:
        return None if self.backlogged and self.open_runs else self.next_run_at_ms

    @property
    def initial_due_at_ms(self) -> int | None:
        """An agent's initial processing waits up to a day for somewhere to go."""
        if self.owner is None or self.owner.initial_requested_at_ms is None:
            return None
        return self.owner.initial_requested_at_ms + (
            0 if self.endpoint or self.inbox else INITIAL_WAIT_MS
        )

    @property
    def wake_at_ms(self) -> int | None:
        """The earliest thing that the worker owes this job."""
        obligations = [
            self.next_dispatch_at_ms,
            self.initial_due_at_ms,
            self.claim_by_ms,
            self.verification.send_at_ms if self.verification else None,
            self.untaken_at_ms,
            *(run.wake_at_ms for run in self.unheld_runs),
        ]
        return min((at_ms for at_ms in obligations if at_ms is not None), default=None)

    @property
    def expires_at_ms(self) -> int | None:
        if self.status == "pending_verification" and self.verification:
            return self.verification.expires_at_ms + UNVERIFIED_RETENTION_MS
        return self.updated_at_ms + RETENTION_MS if self.status == "deleted" else None
