"""A lane is the sends to one host and port. This says how many it may have under way."""

from collections import deque
from typing import NamedTuple

from agentcron.core.delivery.interfaces import Call
from agentcron.core.delivery.requests import Send
from agentcron.core.policy import Policy
from agentcron.core.targets.declared import COMMAND_LANE
from agentcron.core.worker.outcomes import Outcome

USUAL_SLOTS = 32
MOST_OPEN = 256
"""What a host gets while its requests hang, and an agent always, since its turns take minutes."""
QUICK_MS = 250
"""A reply within this long is quick, and a lane may queue as many as it has had in this long."""
PROBE_SENDS = 2
PROBE_MS = 500
"""For this long, a lane that has yet to answer gives way to those that are answering."""


class Jam(NamedTuple):
    """Every slot of a lane is held by a request that hangs.

    Other URLs of the host may be well, so they can pass. One that hangs gets no more: it may only
    be working through a queue, which more requests would push past their timeouts.
    """

    hung_urls: set[str]
    room: int

    def lets_pass(self, send: Send) -> bool:
        return isinstance(send.action, Call) and send.action.url not in self.hung_urls


class Lane:
    """Its times are monotonic."""

    def __init__(self, name: str, policy: Policy, opened_at_ms: int) -> None:
        self.slots = slots_of(name, policy)
        self.in_flight: dict[str, Outcome] = {}
        self.waiting: deque[Outcome] = deque()
        self._most_open = policy.sends_per_host or MOST_OPEN  # An operator's limit is never passed.
        self._opened_at_ms = opened_at_ms
        self._quick_replies_at_ms: deque[int] = deque()
        self._last_answer_took_ms = 0

    @property
    def is_answering(self) -> bool:
        return bool(self._quick_replies_at_ms)

    def is_slow(self, at_ms: int) -> bool:
        """Whether its oldest send had been out too long by then to get a quick reply."""
        oldest = next(iter(self.in_flight.values()), None)
        return oldest is not None and oldest.left_at_ms <= at_ms - QUICK_MS

    def note_reply(self, at_ms: int, duration_ms: int, *, is_answer: bool) -> None:
        if duration_ms < QUICK_MS:
            self._quick_replies_at_ms.append(at_ms)
        if is_answer:
            self._last_answer_took_ms = duration_ms

    def forget_old_replies(self, now_ms: int) -> None:
        while self._quick_replies_at_ms and self._quick_replies_at_ms[0] < now_ms - QUICK_MS:
            self._quick_replies_at_ms.popleft()

    def room(self, now_ms: int, free: int, reserved: int, *, is_contended: bool) -> int:
        """How many more messages could leave soon, of the `free` that the worker can still send.

        `is_contended` says that a lane which is answering has more to send.
        """
        if len(self.waiting) > self.slots:
            return 0  # Letting the queue run down makes the next commit a large one.
        self.forget_old_replies(now_ms)
        held = len(self.in_flight) + len(self.waiting)
        # A lane holds no more than it leaves free, and one that is not answering quickly gets a
        # single slot of the reserve at most. So it takes hundreds of dead hosts to block others.
        available = free if self.is_answering else free - reserved
        fair_share = max((available - held + 1) // 2, min(free, 1 - held))
        most = self.slots + len(self._quick_replies_at_ms)
        if not self.is_answering and now_ms - self._opened_at_ms < PROBE_MS:
            # Opening a connection costs several sends, and those to a dead host are wasted.
            most = min(most, PROBE_SENDS if is_contended else max(PROBE_SENDS, 2 * held))
        return min(most - held, fair_share)

    def jam(self, now_ms: int) -> Jam | None:
        """A request hangs once it has taken twice as long as the host's last answer."""
        open_count = len(self.in_flight)
        if not self.slots <= open_count < self._most_open:
            return None
        since_ms = now_ms - max(QUICK_MS, 2 * self._last_answer_took_ms)
        actions = (it.send.action for it in self.in_flight.values() if it.left_at_ms <= since_ms)
        hung = [action.url for action in actions if isinstance(action, Call)]
        if len(hung) < self.slots:
            return None
        return Jam(set(hung), min(self.slots + len(hung), self._most_open) - open_count)


def slots_of(lane: str, policy: Policy) -> int:
    """How many sends may be in flight at once in this lane, while none hangs."""
    if lane == COMMAND_LANE:
        return policy.max_commands
    return max(policy.sends_per_host or USUAL_SLOTS, MOST_OPEN * lane.startswith("request:"))
