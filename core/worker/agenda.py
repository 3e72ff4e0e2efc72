"""The plans that a worker holds: by time until they are due, and then by lane."""

from collections.abc import Callable, Iterable
from itertools import chain, islice

from sortedcontainers import SortedDict

from agentcron.core.delivery.deadlines import CLAIM_MS, LOOKAHEAD_MS
from agentcron.core.ports.store import Key, Record
from agentcron.core.worker.lanes import Jam
from agentcron.core.worker.planner import Plan

MAX_PLANS = 24_000
LANE_BACKLOG = 1000
"""With this many plans due, a lane has enough to go on with."""

_CLAIM_SAFE_MS = CLAIM_MS - LOOKAHEAD_MS

_Lanes = dict[str, dict[Key, Plan]]
Room = Callable[[str, int], int]
"""How many plans a lane can take, given how many have been taken for other lanes."""


class Agenda:
    def __init__(self) -> None:
        self._plans: dict[Key, Plan] = {}
        self._ahead: SortedDict[int, _Lanes] = SortedDict()
        """Already sorted into lanes, so that little is left to do at the instant."""
        self._due: _Lanes = {}

    @property
    def space(self) -> int:
        """How many more plans it can hold.

        Some is held back until the instant, when a lane that filled the rest is passed over.
        """
        return MAX_PLANS - len(self._plans) - (0 if self._due else MAX_PLANS // 6)

    @property
    def next_at_ms(self) -> int | None:
        """The instant of the first plan that is not due yet."""
        return next(iter(self._ahead), None)

    @property
    def due_lanes(self) -> Iterable[str]:
        return self._due.keys()

    def backlog(self, now_ms: int) -> int:
        """The due plans that no other worker can have claimed since, and so would count too."""
        since_ms = now_ms - _CLAIM_SAFE_MS
        due = chain.from_iterable(map(dict.values, self._due.values()))
        return sum(plan.claimed_at_ms > since_ms for plan in due)

    def note_claim(self, records: Iterable[Record], now_ms: int) -> None:
        for record in records:
            if plan := self._plans.get(record.key):
                plan.claimed_at_ms = now_ms

    def holds(self, record: Record) -> bool:
        plan = self._plans.get(record.key)
        return plan is not None and plan.read.version == record.version

    def add(self, plans: list[Plan]) -> None:
        for plan in plans:
            self._forget(plan.read.key)
            self._plans[plan.read.key] = plan
            self._ahead.setdefault(plan.at_ms, {}).setdefault(plan.lane, {})[plan.read.key] = plan

    def can_take(self, now_ms: int, room: Room) -> bool:
        self._promote(now_ms)
        return any(room(lane, 0) > 0 for lane in self._due)

    def take(self, now_ms: int, room: Room, limit: int) -> list[Plan]:
        """Due plans that have room. Lanes take turns, so a backlog delays only its own lane."""
        self._promote(now_ms)
        taken: list[Plan] = []
        ready = list(islice((lane for lane in self._due if room(lane, 0) > 0), limit))
        for lane in ready:
            # Equal shares also keep a commit to jobs of one age, which a store holds together.
            if (size := min(room(lane, len(taken)), limit // len(ready))) > 0:
                queue = self._due[lane] = self._due.pop(lane)
                for plan in list(islice(queue.values(), size)):
                    self._forget(plan.read.key)
                    taken.append(plan)
        return taken

    def take_passing(self, lane: str, jam: Jam) -> list[Plan]:
        """The due plans of a jammed lane that need not wait for it."""
        due = self._due.get(lane, {}).values()
        taken = list(islice((plan for plan in due if jam.lets_pass(plan.sends[0])), jam.room))
        for plan in taken:
            self._forget(plan.read.key)
        return taken

    def backed_up_lanes(self) -> list[str]:
        return list(filter(self.is_backed_up, self._due))

    def is_backed_up(self, lane: str) -> bool:
        return len(self._due.get(lane, ())) >= LANE_BACKLOG

    def shed(self, now_ms: int) -> None:
        """When crowded, forget plans whose claims have lapsed, to make space for other lanes."""
        if self.space < MAX_PLANS // 4:
            lapsed_before_ms = now_ms - _CLAIM_SAFE_MS
            for key in [key for key, plan in self._plans.items() if plan.at_ms < lapsed_before_ms]:
                self._forget(key)

    def clear(self) -> list[Plan]:
        plans = list(self._plans.values())
        self._plans, self._ahead, self._due = {}, SortedDict(), {}
        return plans

    def _promote(self, now_ms: int) -> None:
        while (at_ms := self.next_at_ms) is not None and at_ms <= now_ms:
            for lane, queue in self._ahead.pop(at_ms).items():
                self._due.setdefault(lane, {}).update(queue)

    def _forget(self, key: Key) -> None:
        if plan := self._plans.pop(key, None):
            lanes = self._due if key in self._due.get(plan.lane, ()) else self._ahead[plan.at_ms]
            del lanes[plan.lane][key]
            if not lanes[plan.lane]:
                del lanes[plan.lane]
