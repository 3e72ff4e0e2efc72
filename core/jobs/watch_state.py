"""What a named schedule stores when it wakes its agent only on a change."""

from typing import Literal

from agentcron.core.jobs.request_state import RequestState
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part

CheckResult = Literal["changed", "unchanged", "failed"]


class Reading(Part):
    """The selected value, as one check found it."""

    fingerprint: str
    size_bytes: int
    value_json: Sealed | None = None
    """None if it is too large to send."""


class Seen(Part):
    """The latest answer, which a 304 stands for."""

    reading: Reading
    turn: int
    etag: Sealed | None = None


class Watch(Part):
    integration_id: str
    operation_id: str
    parameters_json: str
    select: str
    edition: int
    """Tells its runs from those of a watch that the schedule had before."""
    turns: int = 0
    """Numbers its requests and triggers, whose order the hosts' clocks cannot settle."""
    url_digest: str | None = None
    """Of its latest request. Publishing again can change the URL, and an ETag holds for one."""
    seen: Seen | None = None
    delivered_fingerprint: str | None = None
    delivered_turn: int = 0
    wakeups_saved: int = 0

    def next_turn(self) -> int:
        self.turns += 1
        return self.turns


class Check(RequestState):
    """The GET that comes before a run's first attempt, and decides if there is to be one."""

    edition: int
    turn: int = 0
    """That of its request, and then of its run's latest trigger."""
    losses: int = 0
    result: CheckResult | None = None
    problem: str | None = None
    reading: Reading | None = None
    """Kept from when it wakes the agent until it is delivered."""
    sent_at_ms: int | None = None
    duration_ms: int | None = None
    status_code: int | None = None
