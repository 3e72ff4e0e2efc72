"""Turns records into plans. A record that cannot be decided is put off, and harms no other."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.delivery.deadlines import LOOKAHEAD_MS
from agentcron.core.delivery.requests import Send
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.ports.store import Change, Record, StoreUnavailable
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Snapshot
from agentcron.core.worker.decide import decide
from agentcron.core.worker.pulse import Pulse

POSTPONE_MS = MINUTE_MS

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Plan:
    """What to commit at `at_ms`, and to send if that succeeds."""

    read: Record
    at_ms: int
    change: Change
    written: Record
    sends: list[Send]
    claimed_at_ms: int = 0

    @property
    def lane(self) -> str:
        """The lane of its first send, or empty if it needs no send slot."""
        return self.sends[0].action.lane if self.sends else ""


def make_plans(
    engine: Engine, pulse: Pulse, records: Iterable[Record], *, claimed: bool
) -> list[Plan]:
    """Decide each record.

    A claimed record always gets a plan, since the claim displaced its wake time.
    """
    now_ms = engine.clock.now_ms()
    snapshot: Snapshot = {}
    plans = []
    for record in records:
        snapshot[record.key] = record
        try:
            plan = _plan(engine, pulse, record, now_ms, snapshot, claimed)
        except StoreUnavailable:
            raise
        except Exception as error:
            # The type alone: a decoder's message may quote the record.
            fields = {"key": "/".join(record.key), "error": type(error).__name__}
            log.error("record postponed", extra={"fields": fields})
            plan = _rewake(record, now_ms, now_ms + POSTPONE_MS)
        if plan:
            plans.append(plan)
    return plans


def giving_back(record: Record) -> Change:
    """Writes the record as it is, unless someone else has written it since."""
    return Change(expect={record.key: record.version}, put=[record])


def moving_lane(plan: Plan) -> Plan:
    """A plan that leaves the job undecided, in the lane of its send, for a worker that has it."""
    return _rewake(plan.read._replace(lane=plan.lane), plan.at_ms, plan.at_ms)


def _plan(
    engine: Engine, pulse: Pulse, record: Record, now_ms: int, snapshot: Snapshot, claimed: bool
) -> Plan | None:
    tx = engine.begin(now_ms, snapshot)
    job = tx.get(JOBS, record.key[1])
    wake_at_ms = job.wake_at_ms if job else None
    if job is None or wake_at_ms is None or wake_at_ms > now_ms + LOOKAHEAD_MS:
        return _rewake(record, now_ms, wake_at_ms) if claimed else None
    tx.now_ms = max(now_ms, wake_at_ms)
    sends = decide(tx, job, pulse)
    save_job(tx, job)
    change, written = tx.change(), tx.written(record.key)
    assert change and written
    return Plan(record._replace(wake_at_ms=wake_at_ms), tx.now_ms, change, written, sends)


def _rewake(record: Record, now_ms: int, wake_at_ms: int | None) -> Plan:
    moved = record._replace(wake_at_ms=wake_at_ms)
    return Plan(moved, now_ms, giving_back(moved), moved, [])
