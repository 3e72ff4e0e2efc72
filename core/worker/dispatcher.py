"""Steps 1 and 3 of the cycle: claim what is nearly due, and commit each plan at its instant."""

from collections.abc import Sequence
from functools import partial

from agentcron.core.delivery.deadlines import CLAIM_MS, LOOKAHEAD_MS, PLAN_FRESH_MS
from agentcron.core.ports.store import Record
from agentcron.core.storage.engine import Engine
from agentcron.core.worker.agenda import Agenda, Room
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.planner import Plan, giving_back, make_plans, moving_lane
from agentcron.core.worker.pulse import Pulse
from agentcron.core.worker.sender import Sender

BATCH_SIZE = 500


class Dispatcher:
    def __init__(self, engine: Engine, pulse: Pulse, sender: Sender, outlets: Outlets) -> None:
        self._engine = engine
        self._store = engine.store
        self._clock = engine.clock
        self._pulse = pulse
        self._sender = sender
        self._outlets = outlets
        self._foreign_lanes: set[str] = set()
        """Those whose handler or port this worker lacks, learnt as it comes across them."""
        self._unconfirmed: list[Plan] = []
        """Plans whose commit failed or has an unknown outcome."""
        self._claim_was_full = False
        self._backed_up: set[str] = set()
        self.agenda = Agenda()

    @property
    def can_dispatch(self) -> bool:
        return self.agenda.can_take(self._clock.now_ms(), self._room())

    @property
    def has_more_to_claim(self) -> bool:
        """Whether to claim again before the next poll, since the last claim was cut short."""
        has_drained = not all(map(self.agenda.is_backed_up, self._backed_up))
        return (self._claim_was_full or has_drained) and self.agenda.space >= BATCH_SIZE

    def next_stored_wake_ms(self) -> int | None:
        upcoming = self._store.upcoming(limit=1, skip_lanes=self._lanes_to_skip())
        return upcoming[0].wake_at_ms if upcoming else None

    def claim(self) -> None:
        self._claim_was_full, self._backed_up = False, set(self.agenda.backed_up_lanes())
        now_ms, limit = self._clock.now_ms(), min(BATCH_SIZE, self.agenda.space)
        # Looking first keeps an idle worker from taking the write lock ten times a second.
        wake_at_ms = self.next_stored_wake_ms() if limit > 0 else None
        if wake_at_ms is None or wake_at_ms > now_ms + LOOKAHEAD_MS:
            return
        records = self._store.claim(
            due_by_ms=now_ms + LOOKAHEAD_MS,
            until_ms=now_ms + CLAIM_MS,
            limit=limit,
            skip_lanes=self._lanes_to_skip(),
        )
        if foreign := [record for record in records if self._is_foreign(record.lane)]:
            self._foreign_lanes.update(record.lane for record in foreign)
            self._store.commit([giving_back(record) for record in foreign])
        unplanned = [record for record in records if not self.agenda.holds(record)]
        plans = self._plan(unplanned, claimed=True)
        self.agenda.add(plans)
        self.agenda.note_claim(records, now_ms)
        self._sender.expect(plans)
        self._claim_was_full = len(records) == limit

    def dispatch(self) -> None:
        self._confirm()
        self._dispatch(self.agenda.take(self._clock.now_ms(), self._room(), BATCH_SIZE))
        if self._sender.could_widen and not self.can_dispatch:
            self._sender.widen()

    def pass_jams(self) -> None:
        """Dispatch what would otherwise wait behind requests that hang on the same host."""
        self._confirm()
        jams = self._sender.pass_jams().items()
        if due := [plan for lane, jam in jams for plan in self.agenda.take_passing(lane, jam)]:
            self._dispatch(due)
            self._sender.pass_jams()

    def give_back(self) -> None:
        self._confirm()
        if plans := self.agenda.clear():
            self._store.commit([giving_back(plan.read) for plan in plans])

    def _dispatch(self, due: list[Plan]) -> None:
        now_ms = self._clock.now_ms()
        stale = [plan.read for plan in due if now_ms - plan.at_ms > PLAN_FRESH_MS]
        plans = [plan for plan in due if now_ms - plan.at_ms <= PLAN_FRESH_MS]
        plans += self._plan(stale, claimed=True)
        # After the clock is set back, what had fallen due is ahead again.
        now_ms = self._clock.now_ms()
        self.agenda.add([plan for plan in plans if plan.at_ms > now_ms])
        self._commit([plan for plan in plans if plan.at_ms <= now_ms])
        self._confirm()

    def _commit(self, plans: list[Plan]) -> None:
        if not plans:
            return
        self._unconfirmed = plans
        results = self._store.commit([plan.change for plan in plans])
        tried = list(zip(plans, results, strict=True))
        self._unconfirmed = [plan for plan, committed in tried if not committed]
        self._sender.send([plan for plan, committed in tried if committed])

    def _confirm(self) -> None:
        """Reload and look: send what turns out to be our own write, and decide the rest again."""
        if not self._unconfirmed:
            return
        current = dict(self._store.get([plan.read.key for plan in self._unconfirmed]))
        plans, self._unconfirmed = self._unconfirmed, []
        ours = []
        for plan in plans:
            record = current.get(plan.read.key)
            if record and record.version == plan.written.version:
                del current[record.key]
                ours.append(plan)
        self._sender.send(ours)
        self.agenda.add(self._plan(list(current.values()), claimed=False))

    def _plan(self, records: Sequence[Record], *, claimed: bool) -> list[Plan]:
        ours = [record for record in records if not self._is_foreign(record.lane)]
        plans = make_plans(self._engine, self._pulse, ours, claimed=claimed)
        # A job's declared target may have become another kind since the job was last saved.
        return [moving_lane(plan) if self._is_foreign(plan.lane) else plan for plan in plans]

    def _room(self) -> Room:
        is_contended = any(map(self._sender.is_answering, self.agenda.due_lanes))
        return partial(self._sender.room, is_contended=is_contended)

    def _lanes_to_skip(self) -> list[str]:
        # A handler may be registered while the worker runs.
        return [*self.agenda.backed_up_lanes(), *filter(self._is_foreign, self._foreign_lanes)]

    def _is_foreign(self, lane: str) -> bool:
        return not self._outlets.serves(lane)
