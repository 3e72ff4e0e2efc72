"""Step 4 of the cycle: committed messages leave as their lane has slots."""

from bisect import bisect_right
from collections import Counter
from operator import attrgetter

from agentcron.core.delivery.deadlines import (
    FOLLOW_UP_WITHIN_MS,
    LEAVE_WITHIN_MS,
    QUEUE_WITHIN_MS,
    RECORD_GRACE_MS,
    RECORD_WITHIN_MS,
    RENEW_EVERY_MS,
    overdue_at_ms,
)
from agentcron.core.delivery.retries import has_content
from agentcron.core.policy import Policy
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.transport import Reply
from agentcron.core.wire.replies import readable
from agentcron.core.worker.lanes import QUICK_MS, Jam, Lane, slots_of
from agentcron.core.worker.outcomes import Outcome
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.planner import Plan

MAX_SENDS = 2560
RESERVED_SENDS = 512
_NARROWEST = 2

_RECORD_BY = attrgetter("record_by_ms")


class Sender:
    def __init__(self, outlets: Outlets, clock: Clock, policy: Policy) -> None:
        self._outlets = outlets
        self._clock = clock
        self._policy = policy
        self._lanes: dict[str, Lane] = {}
        self._in_flight: dict[str, Outcome] = {}
        self._expected: Counter[str] = Counter()
        self._last_reply_at_ms = self._collected_at_ms = clock.monotonic_ms()
        self._width = _NARROWEST
        """How many of its slots a lane uses, unless it is slow or its queue has waited long."""
        self._has_caught_up = False
        self.load = 0
        """Messages in flight or waiting for a slot."""
        self.leased: dict[str, Outcome] = {}
        """The sends whose leases must be renewed: long ones, and those in `still_running`."""
        self.still_running: dict[str, Outcome] = {}
        """Handlers past their timeout. They hold no slot, and nothing waits for them."""
        self.outcomes: list[Outcome] = []
        self.record_by_ms: int | None = None
        """When the most pressing of `outcomes` can wait no longer."""

    @property
    def quick_load(self) -> int:
        """The part of `load` that will end within seconds."""
        return self.load - sum(token in self._in_flight for token in self.leased)

    @property
    def is_flowing(self) -> bool:
        """Whether messages are queued for slots that replies keep freeing."""
        return self.load > len(self._in_flight) and (
            self._clock.monotonic_ms() - self._last_reply_at_ms < QUICK_MS
        )

    @property
    def is_holding_back(self) -> bool:
        """Whether messages wait that have a free slot."""
        return any(it.waiting and len(it.in_flight) < it.slots for it in self._lanes.values())

    @property
    def could_widen(self) -> bool:
        """Whether it holds messages back though every reply has been handled."""
        return self._has_caught_up and self.is_holding_back

    def widen(self) -> None:
        """Use more slots, for as long as the worker keeps up with their replies.

        While the worker is the limit, more connections would only cost it time.
        """
        while self.could_widen:
            self._width *= 2
            for lane in self._lanes.values():
                self._fill(lane)
            self.collect()

    def is_answering(self, name: str) -> bool:
        return name in self._lanes and self._lanes[name].is_answering

    def room(self, name: str, promised: int, *, is_contended: bool) -> int:
        """How many more messages could leave on this lane soon."""
        if not name:
            return MAX_SENDS
        lane = self._lanes.get(name) or self._new_lane(name)
        free, monotonic_ms = MAX_SENDS - self.load - promised, self._clock.monotonic_ms()
        return lane.room(monotonic_ms, free, RESERVED_SENDS, is_contended=is_contended)

    def pass_jams(self) -> dict[str, Jam]:
        """Send what waits behind requests that hang, and return the jams that have room left."""
        jams, monotonic_ms = {}, self._clock.monotonic_ms()
        spare = MAX_SENDS // 2 - len(self._in_flight)  # The other half is for ordinary sends.
        for name, lane in self._lanes.items():
            self._fill(lane)
            if spare > 0 and (jam := lane.jam(monotonic_ms)):
                room = min(jam.room, spare)
                spare -= room
                for outcome in [it for it in lane.waiting if jam.lets_pass(it.send)][:room]:
                    lane.waiting.remove(outcome)
                    self._submit(lane, outcome)
                    room -= 1
                if room > 0:
                    jams[name] = jam._replace(room=room)
        return jams

    def expect(self, plans: list[Plan]) -> None:
        """Let the transport look up hosts and open connections ahead of the instant."""
        now_ms, actions = self._clock.now_ms(), {}
        for plan in plans:
            if plan.sends and plan.at_ms > now_ms:
                self._expected[plan.lane] += 1
                actions[plan.lane] = plan.sends[0].action
        for lane, action in actions.items():
            self._outlets.prepare(action, min(self._expected[lane], slots_of(lane, self._policy)))

    def send(self, plans: list[Plan]) -> None:
        queue_until_ms = self._clock.now_ms() + QUEUE_WITHIN_MS
        for plan in plans:
            for send in plan.sends:
                leave_by_ms = min(queue_until_ms, send.decided_at_ms + LEAVE_WITHIN_MS)
                if (lane := self._lanes.get(send.action.lane)) is None:
                    lane = self._lanes[send.action.lane] = self._new_lane(send.action.lane)
                lane.waiting.append(Outcome(send, plan.written, leave_by_ms))
                self.load += 1
                self._fill(lane)
        if plans:
            self.collect()

    def collect(self, wait_ms: int = 0) -> None:
        """Take in the replies that are ready.

        Goes on while replies free slots for what is waiting, since a submit needs a collect.
        """
        submitted = bool(self._in_flight or self.still_running)
        while submitted:
            replies, submitted, wait_ms = self._outlets.collect(wait_ms), False, 0
            monotonic_ms, now_ms = self._clock.monotonic_ms(), self._clock.now_ms()
            for reply in replies:
                if not (outcome := self._in_flight.pop(reply.request_id, None)):
                    self._end_still_running(reply, now_ms)
                    continue
                outcome.reply = self._read(outcome, reply, now_ms)
                if outcome.reply is None:
                    continue
                self._last_reply_at_ms = monotonic_ms
                lane = self._lanes[outcome.send.action.lane]
                del lane.in_flight[reply.request_id]
                lane.note_reply(monotonic_ms, reply.duration_ms, is_answer=not reply.failure)
                if reply.is_still_running:
                    self.load -= 1
                    self.still_running[reply.request_id] = self.leased[reply.request_id] = outcome
                    outcome.renew_at_ms = now_ms
                else:
                    self._finish(outcome, now_ms)
                submitted |= self._fill(lane)
            self._has_caught_up, self._collected_at_ms = not replies, monotonic_ms

    def put_pressing_first(self) -> int:
        """Sort `outcomes` by deadline, and return how many cannot wait much longer."""
        self.outcomes.sort(key=_RECORD_BY)
        soon_ms = self._clock.now_ms() + FOLLOW_UP_WITHIN_MS
        return bisect_right(self.outcomes, soon_ms, key=_RECORD_BY)

    def replace_recorded(self, count: int, still_to_record: list[Outcome]) -> None:
        """Drop the first `count` outcomes, but for those that are still to be recorded."""
        self.outcomes[:count] = still_to_record
        self.record_by_ms = min(map(_RECORD_BY, self.outcomes), default=None)

    def tidy(self) -> None:
        """Withdraw what is stuck behind a lane that has stalled, and forget idle lanes."""
        self._expected.clear()
        if self.load == len(self._in_flight):
            self._width = _NARROWEST
        now_ms = self._clock.now_ms()
        for name, lane in list(self._lanes.items()):
            while lane.waiting and not lane.waiting[0].may_leave(now_ms):
                self._finish(lane.waiting.popleft(), now_ms)
            lane.forget_old_replies(self._clock.monotonic_ms())
            if not lane.in_flight and not lane.is_answering:
                del self._lanes[name]

    def withdraw_waiting(self) -> None:
        for lane in self._lanes.values():
            while lane.waiting:
                self._finish(lane.waiting.popleft(), self._clock.now_ms())

    def interrupt(self, outcome: Outcome) -> None:
        """Give up on a leased send. One that cannot be stopped is no longer waited for."""
        token = outcome.send.token
        self.leased.pop(token, None)
        will_answer = not outcome.is_being_read and self._outlets.interrupt(outcome.send)
        if not will_answer and token in self._in_flight:
            del self._in_flight[token]
            del self._lanes[outcome.send.action.lane].in_flight[token]
            self.load -= 1

    def _new_lane(self, name: str) -> Lane:
        return Lane(name, self._policy, self._clock.monotonic_ms())

    def _fill(self, lane: Lane) -> bool:
        """Submit what waits while the lane has free slots, and say whether anything left."""
        before = len(lane.in_flight)
        while lane.waiting and len(lane.in_flight) < lane.slots:
            if len(lane.in_flight) >= self._width and not self._is_pressed(lane):
                break
            self._submit(lane, lane.waiting.popleft())
        return len(lane.in_flight) > before

    def _is_pressed(self, lane: Lane) -> bool:
        spare_ms = lane.waiting[0].leave_by_ms - self._clock.now_ms()
        return spare_ms <= QUEUE_WITHIN_MS // 2 or lane.is_slow(self._collected_at_ms)

    def _submit(self, lane: Lane, outcome: Outcome) -> None:
        send, now_ms = outcome.send, self._clock.now_ms()
        if not outcome.may_leave(now_ms):
            self._finish(outcome, now_ms)
            return
        outcome.sent_at_ms, outcome.left_at_ms = now_ms, self._clock.monotonic_ms()
        self._in_flight[send.token] = lane.in_flight[send.token] = outcome
        self._outlets.submit(send, now_ms)
        if send.is_leased:
            outcome.renew_at_ms = send.decided_at_ms + RENEW_EVERY_MS
            self.leased[send.token] = outcome

    def _read(self, outcome: Outcome, reply: Reply, now_ms: int) -> Reply | None:
        """The reply, ready to record. While a parser has it, it keeps its slot, under a lease."""
        action = outcome.send.action
        if outcome.is_being_read:
            return reply
        if action.read is None or not has_content(reply):
            return readable(reply, action.max_reply_bytes)
        if (result := self._outlets.read(reply, action.read)) is None:
            outcome.is_being_read, outcome.renew_at_ms = True, now_ms + RECORD_GRACE_MS // 2
            self._in_flight[reply.request_id] = self.leased[reply.request_id] = outcome
        return result

    def _end_still_running(self, reply: Reply, now_ms: int) -> None:
        # It is unknown if an earlier worker of this process began it.
        if outcome := self.still_running.pop(reply.request_id, None):
            outcome.reply = reply
            self._await_recording(outcome, now_ms)

    def _finish(self, outcome: Outcome, now_ms: int) -> None:
        self.load -= 1
        self._await_recording(outcome, now_ms)

    def _await_recording(self, outcome: Outcome, now_ms: int) -> None:
        self.leased.pop(outcome.send.token, None)
        self.outcomes.append(outcome)
        overdue_ms = overdue_at_ms(outcome.send.decided_at_ms, outcome.send.timeout_ms)
        within_ms = RECORD_WITHIN_MS if outcome.is_delivered else FOLLOW_UP_WITHIN_MS
        outcome.record_by_ms = min(now_ms + within_ms, overdue_ms - RECORD_GRACE_MS)
        if self.record_by_ms is None or outcome.record_by_ms < self.record_by_ms:
            self.record_by_ms = outcome.record_by_ms
