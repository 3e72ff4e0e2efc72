"""The worker's cycle: claim, decide, commit, send, record. Any number run it, with no leader.

This file only chooses what to do next. Sending goes first, since it is what makes a trigger
late; recording and chores fill the gaps, and have deadlines of their own.
"""

import logging
from contextlib import suppress

from agentcron.core.base.identifiers import new_nonce
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery.deadlines import POLL_MS, STOP_GRACE_MS
from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.stats.heartbeat import LastSend, beat, last_heartbeat
from agentcron.core.storage.engine import Engine
from agentcron.core.targets.declared import COMMAND_LANE
from agentcron.core.worker.dispatcher import BATCH_SIZE, Dispatcher
from agentcron.core.worker.leases import end_unwanted_commands, renew_leases
from agentcron.core.worker.outcomes import Outcome
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.pulse import Pulse, log_setback
from agentcron.core.worker.recorder import record_outcomes
from agentcron.core.worker.rewinder import Rewinder
from agentcron.core.worker.sender import Sender

CHORES_EVERY_MS = SECOND_MS
TELL_OF_SENDS_EVERY_MS = 250
QUIET_BEFORE_INSTANT_MS = 20
"""Nothing that can wait is started this close to a plan's instant."""
STORE_RETRY_MS = 500
FINAL_RECORD_MS = 5 * SECOND_MS
"""How long a worker that is stopping waits for a store that fails."""
SWEEP_SIZE = 1000

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, engine: Engine, outlets: Outlets) -> None:
        self._engine = engine
        self._clock = engine.clock
        self._pulse = Pulse(engine.clock)
        self._outlets = outlets
        self._sender = Sender(outlets, engine.clock, engine.policy)
        self._dispatcher = Dispatcher(engine, self._pulse, self._sender, outlets)
        self._rewinder = Rewinder(engine, self._pulse, self._dispatcher.give_back)
        self._id = new_nonce(engine.random)
        self._has_beaten = False
        self._last_send: LastSend | None = None
        """One that no heartbeat has told of yet."""
        self._more_to_sweep = False
        self._store_failure = ""
        # Monotonic times.
        self._poll_at_ms = self._chores_at_ms = self._tell_at_ms = engine.clock.monotonic_ms()
        self._retry_store_at_ms: int | None = None

    def step(self) -> None:
        """One turn. It does a bounded amount of work, and outlives a store that fails."""
        self._pulse.tick()
        self._sender.collect()
        if self._retry_store_at_ms is not None and not self._is_time(self._retry_store_at_ms):
            self._pulse.store_failed()
            return
        try:
            self._turn()
        except StoreUnavailable as error:
            if self._retry_store_at_ms is None or str(error) != self._store_failure:
                self._store_failure = str(error)
                log.error("store unavailable", extra={"fields": {"error": str(error)}})
            self._pulse.store_failed()
            self._retry_store_at_ms = self._clock.monotonic_ms() + STORE_RETRY_MS
            self._chores_at_ms = self._retry_store_at_ms
        else:
            if self._retry_store_at_ms is not None:
                log.info("store available again")
            self._retry_store_at_ms = None

    def rest(self) -> None:
        """Wait for the next instant, reply or poll, whichever comes first."""
        if self._retry_store_at_ms is not None:
            self._wait(POLL_MS)
        elif not self._has_work():
            until_poll_ms = self._poll_at_ms - self._clock.monotonic_ms()
            longest_ms = 1 if self._sender.is_holding_back else max(1, until_poll_ms)
            self._wait(min(self._until_next_plan_ms(), longest_ms))

    def run_until(self, end_ms: int) -> None:
        """Do all that falls due up to `end_ms`, going straight from each instant to the next.

        It does not poll in between, so with a manual clock a year takes seconds.
        """
        while True:
            self._poll_at_ms = self._clock.monotonic_ms()
            self.step()
            if self._retry_store_at_ms is not None:
                raise StoreUnavailable("the worker could not use the store")
            if self._has_work() or self._sender.load:
                self.rest()
                continue
            now_ms = self._clock.now_ms()
            wakes_ms = [self._dispatcher.agenda.next_at_ms, self._dispatcher.next_stored_wake_ms()]
            if self._rewinder.setback:  # Only beats can confirm it.
                wakes_ms.append(now_ms + CHORES_EVERY_MS)
            next_ms = min((at_ms for at_ms in wakes_ms if at_ms is not None), default=end_ms + 1)
            if now_ms >= end_ms and next_ms > end_ms:
                return
            self._wait(min(next_ms, end_ms) - now_ms)

    def finish(self) -> None:
        """Give claims back, then see the attempts in flight through and record them.

        Long ones get a few seconds. The next worker starts again those that have not ended by then.
        """
        try:
            self._dispatcher.give_back()
        except StoreUnavailable:
            log.warning("claims left to lapse")
        self._sender.withdraw_waiting()
        self._sender.collect()
        self._interrupt_long_sends()
        give_up_at_ms = self._clock.monotonic_ms() + FINAL_RECORD_MS
        while self._sender.load or (self._sender.outcomes and not self._is_time(give_up_at_ms)):
            if self._sender.load:
                self._sender.collect(POLL_MS)
                give_up_at_ms = self._clock.monotonic_ms() + FINAL_RECORD_MS
            try:
                self._record()
                give_up_at_ms = self._clock.monotonic_ms() + FINAL_RECORD_MS
            except StoreUnavailable:
                self._clock.wait(POLL_MS)
        if self._sender.outcomes:
            log.error("outcomes lost", extra={"fields": {"count": len(self._sender.outcomes)}})

    def _interrupt_long_sends(self) -> None:
        sender = self._sender
        for _ in range(STOP_GRACE_MS // POLL_MS):
            if sender.load == sender.quick_load:
                return
            sender.collect(POLL_MS)
            with suppress(StoreUnavailable):
                renew_leases(self._engine, sender)
        for outcome in list(sender.leased.values()):
            sender.interrupt(outcome)

    def _turn(self) -> None:
        renew_leases(self._engine, self._sender)
        if self._must_record():
            # Ahead of any dispatch, or we might declare our own answered attempts lost.
            self._record(min(BATCH_SIZE, self._sender.put_pressing_first()))
            if self._must_record():
                return
        self._dispatcher.dispatch()
        if 0 < self._until_next_plan_ms() < QUIET_BEFORE_INSTANT_MS and not self._is_time(
            self._poll_at_ms + POLL_MS
        ):
            return
        if self._dispatcher.has_more_to_claim or self._is_time(self._poll_at_ms):
            self._poll_at_ms = self._clock.monotonic_ms() + POLL_MS
            self._dispatcher.claim()
            self._dispatcher.dispatch()
            self._dispatcher.pass_jams()
        if not self._is_sending():
            self._record()
        if self._rewinder.is_rewinding():
            self._rewinder.rewind_a_page()
        elif self._is_time(self._chores_at_ms):
            self._do_chores()
        if self._more_to_sweep and not self._is_sending():
            swept = self._engine.store.sweep(now_ms=self._clock.now_ms(), limit=SWEEP_SIZE)
            self._more_to_sweep = swept == SWEEP_SIZE

    def _must_record(self) -> bool:
        record_by_ms = self._sender.record_by_ms
        return record_by_ms is not None and record_by_ms <= self._clock.now_ms()

    def _is_sending(self) -> bool:
        return self._sender.is_flowing or self._dispatcher.can_dispatch

    def _record(self, count: int = BATCH_SIZE) -> None:
        if batch := self._sender.outcomes[:count]:
            again = record_outcomes(self._engine, self._pulse, batch)
            self._sender.replace_recorded(len(batch), again)
            self._last_send = _last_first_send(batch) or self._last_send
            if self._is_time(self._tell_at_ms):  # In a burst, chores may not get a turn.
                self._tell_at_ms = self._clock.monotonic_ms() + TELL_OF_SENDS_EVERY_MS
                self._beat()

    def _do_chores(self) -> None:
        self._sender.tidy()
        end_unwanted_commands(self._engine, self._outlets)
        self._dispatcher.agenda.shed(self._clock.now_ms())
        self._beat()
        if not self._is_sending():
            self._rewinder.patrol()
        self._more_to_sweep = True
        self._chores_at_ms = self._clock.monotonic_ms() + CHORES_EVERY_MS

    def _beat(self) -> None:
        """Write the heartbeat, in a commit of its own: in a batch it would make workers queue.

        A conflict needs no retry: it means that another worker has just beaten.
        """
        tx = self._engine.begin(self._clock.now_ms())
        if not self._has_beaten and (previous := last_heartbeat(tx)):
            log_setback(previous.at_ms - tx.now_ms)
        was_away = not self._has_beaten or self._retry_store_at_ms is not None
        self._has_beaten = True
        backlog = self._dispatcher.agenda.backlog(tx.now_ms)
        last_send, self._last_send = self._last_send, None
        heartbeat = beat(
            tx,
            self._pulse.pauses,
            last_send,
            self._id,
            backlog,
            was_away=was_away,
            runs_commands=self._outlets.serves(COMMAND_LANE),
        )
        self._rewinder.hear(heartbeat.setback)
        if change := tx.change():
            self._engine.store.commit([change])

    def _has_work(self) -> bool:
        if self._dispatcher.can_dispatch or self._rewinder.is_rewinding():
            return True
        if self._until_next_plan_ms() < QUIET_BEFORE_INSTANT_MS:
            return False
        can_wait = bool(self._sender.outcomes) or self._more_to_sweep
        return self._dispatcher.has_more_to_claim or (can_wait and not self._sender.is_flowing)

    def _until_next_plan_ms(self) -> int:
        at_ms = self._dispatcher.agenda.next_at_ms
        return POLL_MS if at_ms is None else at_ms - self._clock.now_ms()

    def _is_time(self, monotonic_ms: int) -> bool:
        return self._clock.monotonic_ms() >= monotonic_ms

    def _wait(self, duration_ms: int) -> None:
        duration_ms = max(0, duration_ms)
        self._pulse.expect_rest(duration_ms)
        if self._sender.load:
            self._sender.collect(duration_ms)
        else:
            self._clock.wait(duration_ms)


def _last_first_send(outcomes: list[Outcome]) -> LastSend | None:
    firsts = [outcome for outcome in outcomes if outcome.reply and outcome.send.first_due_at_ms]
    if not firsts:
        return None
    last = max(firsts, key=lambda outcome: outcome.sent_at_ms)
    return LastSend(last.sent_at_ms, last.sent_at_ms - (last.send.first_due_at_ms or 0))
