"""What a job stores when it wakes its target only on a change."""

from typing import Literal

import msgspec

from agentcron.core.jobs.request_state import RequestState
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part

CheckResult = Literal["changed", "unchanged", "failed", "first"]


class Reading(Part):
    """The selected value, as one check found it."""

    fingerprint: str
    size_bytes: int
    value_json: Sealed | None = None
    """An integration's value, unless it is too large to send."""
    change_json: Sealed | None = None
    compared_with: str | None = None
    """The fingerprint of the value from which that is the change."""

    def holds_for(self, check: "Check") -> bool:
        """Whether it says all that the check needs to know, should the source be as it was."""
        return check.compared_with in (None, self.fingerprint, self.compared_with)


class Seen(Part):
    """The latest answer, which a 304 stands for."""

    reading: Reading
    turn: int
    etag: Sealed | None = None
    last_modified: Sealed | None = None


class Watch(Part):
    """Of a `url`, a declared `target`, or an operation of an integration."""

    edition: int
    """Tells its runs from those of a watch that the job had before."""
    url: Sealed | None = None
    target: str | None = None
    integration_id: str = ""
    operation_id: str = ""
    parameters_json: str = ""
    select: str = ""
    turns: int = 0
    """Numbers its requests and triggers, whose order the hosts' clocks cannot settle."""
    url_digest: str | None = None
    """Of its latest request. Publishing again can change the URL, and an ETag holds for one."""
    seen: Seen | None = None
    delivered_fingerprint: str | None = None
    delivered_turn: int = 0
    wakeups_saved: int = 0
    left_alone_until_ms: int | None = None
    """As the source's Retry-After asked."""

    @property
    def kind(self) -> str:
        return "url" if self.url else "target" if self.target else "integration"

    def next_turn(self) -> int:
        self.turns += 1
        return self.turns


class Check(RequestState):
    """The request that comes before a run's first attempt, and decides if there is to be one."""

    edition: int
    turn: int = 0
    """That of its request, and then of its run's latest trigger."""
    losses: int = 0
    compared_with: str | None = None
    """What had been delivered when it left, if its source reports changes."""
    redirects: list[Sealed] = msgspec.field(default_factory=list)
    result: CheckResult | None = None
    problem: str | None = None
    reading: Reading | None = None
    """Kept from when it wakes the agent until it is delivered."""
    sent_at_ms: int | None = None
    duration_ms: int | None = None
    status_code: int | None = None
