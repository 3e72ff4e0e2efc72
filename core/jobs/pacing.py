"""What a steerable job remembers between runs, and the budget that outranks it."""

from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part

FIRST_PACE_MS = HOUR_MS
"""How a loop goes on when its run could not say, and no earlier one has."""


class PreviousRun(Part):
    number: int
    status: RunStatus
    finished_at_ms: int


class Steering(Part):
    at_ms: int | None = None
    """The occurrence that the last directive asked for."""
    pace_ms: int | None = None
    """A one-time job's last delay, by which it goes on when a run cannot say."""
    run_number: int = 0
    """Of the latest run that steered. An older one's directive is out of date."""
    note: Sealed | None = None
    previous: PreviousRun | None = None


def budget_wait_ms(spent_at_ms: list[int], per_day: int | None, at_ms: int) -> int:
    """How long after `at_ms` the rolling day has room for another run."""
    if per_day is None or len(spent_at_ms) < per_day:
        return 0
    return max(0, spent_at_ms[-per_day] + DAY_MS - at_ms)


def spend_budget(spent_at_ms: list[int], per_day: int | None, at_ms: int) -> None:
    if per_day is not None:
        spent_at_ms[:] = sorted([at_ms, *(ms for ms in spent_at_ms if ms > at_ms - DAY_MS)])
