"""A run is one occurrence of a job, and an attempt is one try at delivering it."""

from typing import Literal

import msgspec

from agentcron.core.jobs.request_state import RequestState
from agentcron.core.jobs.watch_state import Check
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part, Stored

ON_TIME_MS = 1000

RunKind = Literal["scheduled", "catchup", "manual"]
RunStatus = Literal["pending", "succeeded", "failed", "missed", "superseded", "cancelled"]
AttemptOutcome = Literal[
    "scheduled", "in_flight", "succeeded", "retryable", "failed", "lost", "cancelled"
]


class Poll(RequestState):
    """Asks an agent how the task that it is still working on stands."""

    task_id: str


class Attempt(RequestState):
    outcome: AttemptOutcome = "scheduled"
    offered_at_ms: int | None = None
    """When it was put in an inbox."""
    accepted: bool = False
    """The receiver has it, by a 202 or a lease, and is to report how it ended."""
    sent_at_ms: int | None = None
    duration_ms: int | None = None
    status_code: int | None = None
    error: str | None = None
    response_excerpt: Sealed | None = None
    after_host_pause: bool = False
    via: str | None = None
    """The kind of declared target that it went to. The name may stand for another kind by now."""
    poll: Poll | None = None
    found_away: bool = False
    """The receiver was away, so this one used none of the run's attempts."""

    @property
    def delay_ms(self) -> int | None:
        return None if self.sent_at_ms is None else self.sent_at_ms - self.due_at_ms


class SteeringResult(Part):
    next_at_ms: int | None = None
    postponed: bool = False
    asked_at_ms: int | None = None
    """What the reply asked for, if that was postponed."""
    stopped: bool = False
    note_saved: bool = False
    not_applied: str | None = None
    is_unreadable: bool = False


class Sample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """All that statistics need to know about a run."""

    status: RunStatus
    delay_ms: int | None
    after_host_pause: bool
    missed_by_scheduler: int
    is_retrying: bool = False
    merged: int = 0
    """Earlier occurrences for which this one late run stands in."""


class Run(Stored):
    id: str
    """Its ULID holds `scheduled_at_ms`, so ids sort by it."""
    number: int
    """Zero while it does not count: missed, still being checked, or untaken in an inbox."""
    scheduled_at_ms: int
    occurrence_id: str | None = None
    """Derived from the job and the occurrence, so a restored store sends it under the same id."""
    kind: RunKind = "scheduled"
    status: RunStatus = "pending"
    missed_count: int = 0
    is_initial: bool = False
    """It is an agent's initial processing."""
    is_requested: bool = False
    """Someone asked for it, or for its retry, so no occurrence supersedes it."""
    first_retried_at_ms: int | None = None
    """When its owner sent it again, if it had failed without ever leaving."""
    has_failed_before: bool = False
    """It had counted as a failure, and was then sent again."""
    edit_count: int = 0
    """The job's, when the run began."""
    steering: SteeringResult | None = None
    check: Check | None = None
    attempts: list[Attempt] = msgspec.field(default_factory=list)
    """While the run is pending, the last one is scheduled or in flight."""
    overtaken: tuple[Literal["superseded", "cancelled"], str] | None = None
    """How and why it ends, if the attempt in flight turns out to need a retry."""
    final_at_ms: int | None = None
    final_reason: str | None = None
    missed_in_host_pause: bool = False
    found_missed_at_ms: int | None = None
    held_by: str | None = None
    """The spent cap for which its attempt is waiting."""
    has_result: bool = False
    hand_on_ids: list[str] = msgspec.field(default_factory=list)
    """The jobs that carry its result, or its failure, to the next target."""
    counted: Sample | None = None
    """What the tallies hold for this run, so that the next save adds only the difference."""
    listed_as: str | None = None
    """Its section in the index of all runs, once it is there."""

    @property
    def delivery_id(self) -> str:
        return self.occurrence_id or "dlv" + self.id.removeprefix("run")

    @property
    def attempts_made(self) -> int:
        return sum(attempt.sent_at_ms is not None for attempt in self.attempts)

    @property
    def first_sent(self) -> Attempt | None:
        """The first attempt that is known to have left. A lost one may not have."""
        for attempt in self.attempts:
            if attempt.sent_at_ms is not None and attempt.outcome != "lost":
                return attempt
        return None

    @property
    def due_at_ms(self) -> int:
        """Where lateness counts from: `scheduled_at_ms`, unless its owner held it back."""
        return self.first_retried_at_ms or self.attempts[0].due_at_ms

    @property
    def first_delay_ms(self) -> int | None:
        first = self.first_sent
        # How long a trigger then lies in an inbox is up to its consumer.
        left_at_ms = (first.offered_at_ms or first.sent_at_ms) if first else None
        return None if left_at_ms is None else left_at_ms - self.due_at_ms

    @property
    def after_host_pause(self) -> bool:
        first = self.first_sent
        return first.after_host_pause if first else self.missed_in_host_pause

    @property
    def wake_at_ms(self) -> int:
        if self.check and self.is_checking:
            return self.check.wake_at_ms
        return (self.attempts[-1].poll or self.attempts[-1]).wake_at_ms

    @property
    def awaits_our_resend(self) -> bool:
        """Whether it is waiting because of us, and not because the receiver failed."""
        return self.is_waiting and (len(self.attempts) == 1 or self.attempts[-2].outcome == "lost")

    @property
    def last_error(self) -> str | None:
        return next((attempt.error for attempt in reversed(self.attempts) if attempt.error), None)

    @property
    def is_retrying(self) -> bool:
        return self.status == "pending" and len(self.attempts) > 1 and self.last_error is not None

    @property
    def is_in_flight(self) -> bool:
        return self.attempts[-1].outcome == "in_flight"

    @property
    def has_earlier_result(self) -> bool:
        """Whether its result is an earlier attempt's, since the last one has given no answer."""
        if not self.has_result or len(self.attempts) < 2:
            return False
        last = self.attempts[-1]
        is_unanswered = last.outcome == "in_flight" and last.duration_ms is None
        return is_unanswered or last.outcome in ("scheduled", "cancelled")

    @property
    def is_under_way(self) -> bool:
        """Whether its work is going on, or would be but for a lost worker or a busy one."""
        is_held_up = self.number > 0 and self.awaits_our_resend
        return self.is_in_flight or self.is_long_work or is_held_up

    @property
    def is_waiting(self) -> bool:
        """Whether it is waiting for the time of its next attempt."""
        return self.attempts[-1].outcome == "scheduled" and not self.is_on_offer

    @property
    def attempts_used(self) -> int:
        """How many count toward its limit: not lost ones, nor those that found nobody."""
        return sum(
            attempt.outcome == "failed"
            or (attempt.outcome == "retryable" and not attempt.found_away)
            for attempt in self.attempts
        )

    @property
    def is_checking(self) -> bool:
        """Whether its first attempt is waiting for its watch's check."""
        return self.check is not None and self.check.result is None

    @property
    def is_on_offer(self) -> bool:
        attempt = self.attempts[-1]
        return attempt.outcome == "scheduled" and attempt.offered_at_ms is not None

    @property
    def found_only_absence(self) -> bool:
        """Whether its receiver was away, and no attempt can have begun the work."""
        ended = [it for it in self.attempts if it.outcome in ("retryable", "failed")]
        return bool(ended) and all(attempt.found_away for attempt in ended)

    @property
    def is_long_work(self) -> bool:
        """Whether a webhook has accepted it with a 202. That holds through any retries."""
        return any(attempt.accepted and attempt.offered_at_ms is None for attempt in self.attempts)

    def count(self, outcome: AttemptOutcome) -> int:
        return sum(attempt.outcome == outcome for attempt in self.attempts)
