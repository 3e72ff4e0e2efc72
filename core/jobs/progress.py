"""How far a job has come, and how it has been failing. The worker writes both."""

import msgspec

from agentcron.core.jobs.pacing import Steering
from agentcron.core.jobs.results import Usage
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.table import Part


class Session(Part):
    """The conversation that a job with `session: keep` continues."""

    target_name: str
    id: str
    usage: Usage
    """As the agent last reported it, for one whose figures add up over a conversation."""


class Progress(Part):
    next_run_at_ms: int | None = None
    """The earliest occurrence not yet recorded. None unless the schedule is running."""
    last_occurrence_ms: int = 0
    """The latest one recorded. Only a clock set back by over an hour can bring it back."""
    armed_at_ms: int = 0
    """When it was last set going. A timer that was overdue by then is not late on our account."""
    held_until_ms: int = 0
    """The end of the quiet hours in which it was last found overdue."""
    backlogged: bool = False
    """Late occurrences are going out one at a time."""
    run_count: int = 0
    runs: list[Run] = msgspec.field(default_factory=list)
    """The open ones. Saving the job moves those that have ended to the run log."""
    edit_count: int = 0
    """Edits and pauses. One made after a run began outranks that run's directive."""
    steering: Steering | None = None
    budget_spent_at_ms: list[int] = msgspec.field(default_factory=list)
    session: Session | None = None
    snapshot_ids: list[str] = msgspec.field(default_factory=list)
    """Those that are stored for its watch."""
    lane: str = ""
    """For a job with no endpoint of its own: the lane in which it is likely to send next."""

    @property
    def next_due_at_ms(self) -> int | None:
        """Its next occurrence or, for one that is held, the end of the quiet hours."""
        return self.next_run_at_ms and max(self.next_run_at_ms, self.held_until_ms)

    @property
    def free_at_ms(self) -> int:
        """Since when neither a stop nor quiet hours have kept it from firing."""
        return max(self.armed_at_ms, self.held_until_ms)

    @property
    def has_had_runs(self) -> bool:
        return bool(self.last_occurrence_ms or self.run_count or self.runs)


class Failures(Part):
    in_a_row: int = 0
    since_ms: int | None = None
    """Only a success clears it. Resuming starts it, and the count, again."""
    last_cause: str | None = None
    last_miss: tuple[int, str] | None = None
    """When an occurrence was found to be lost, and why, unless a run has succeeded since."""
    alerted_at_ms: int | None = None
    told_at_ms: int | None = None
    """When its `on_failure` target was last told."""
    hand_on: tuple[int, str] | None = None
    """Since when its results have failed to reach their `then` target, and why."""

    def add(self, at_ms: int, cause: str | None) -> int:
        """Count one more, and return how long the job has been failing, in milliseconds."""
        self.in_a_row += 1
        self.since_ms, self.last_cause = self.since_ms or at_ms, cause
        return at_ms - self.since_ms

    def clear(self) -> None:
        self.in_a_row, self.since_ms, self.last_miss = 0, None, None
