"""The job: a webhook, a schedule and the runs still open, stored and changed as one."""

from typing import Literal

import msgspec

from agentcron.core.instants import DAY_MS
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
    """The latest one recorded. No clock change can bring it, or one before it, back."""
    backlogged: bool = False
    """Late occurrences are going out one at a time."""
    run_count: int = 0
    runs: list[Run] = msgspec.field(default_factory=list)
    """The open ones. Saving the job moves those that have ended to the run log."""
    consecutive_failures: int = 0
    failing_since_ms: int | None = None
    last_failure: str | None = None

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
    def awaits_directive(self) -> bool:
        """A loop whose run is open has no next occurrence yet, and is not finished."""
        return self.is_loop and any(not run.is_requested for run in self.open_runs)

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
        self.inbox = wanted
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
        self.consecutive_failures, self.failing_since_ms = 0, None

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
            *(run.wake_at_ms for run in self.open_runs),
        ]
        return min((at_ms for at_ms in obligations if at_ms is not None), default=None)

    @property
    def expires_at_ms(self) -> int | None:
        if self.status == "pending_verification" and self.verification:
            return self.verification.expires_at_ms + UNVERIFIED_RETENTION_MS
        return self.updated_at_ms + RETENTION_MS if self.status == "deleted" else None
