"""Holds runs back while a cap on tokens or cost is spent.

    an occurrence of a timetable    is logged as missed, since a later one stands in for it
    a timer, a retry, a hand-on     waits until there is room
    a run that someone asks for     is refused, with the time at which there is room

What an attempt costs is known only once it has ended. So one starts beside others only if there
would still be room should each of those cost as much as the dearest so far. Every start and every
report writes the account's `Meter`, which orders them across workers.
"""

from typing import NamedTuple

import msgspec

from agentcron.core.base.errors import rate_limited
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, format_instant
from agentcron.core.delivery.interfaces import Skip
from agentcron.core.delivery.preconditions import WAIT_FOR_TURN_MS
from agentcron.core.jobs.caps import FIELD_OF, OF_TARGET_PREFIX, Amounts
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.events import UsageReported
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import Run
from agentcron.core.stats import usage
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import DeclaredTarget, find_target

LOOK_AGAIN_MS = MINUTE_MS
"""How soon a run that waits finds out that its cap has been raised."""
_METER_KEPT_MS = 8 * DAY_MS


class Meter(Stored, kw_only=True):
    started: dict[str, str] = msgspec.field(default_factory=dict)
    """The id of each run that may be in flight, with its job's."""
    dearest: Amounts = msgspec.field(default_factory=dict)
    written_at_ms: int = 0


METERS = Table("meters", Meter, expiry=lambda meter: meter.written_at_ms + _METER_KEPT_MS)


class Account(NamedTuple):
    """A job or a target that has caps."""

    name: str
    limits: Amounts
    cause_prefix: str = ""


class Hold(NamedTuple):
    room_at_ms: int
    cause: str
    limit: int

    @property
    def sentence(self) -> str:
        return f"{explain(self.cause)}. There is room again at {format_instant(self.room_at_ms)}."


def spend_cap(tx: Transaction, job: Job) -> Skip | None:
    """The precondition. A timer has no later occurrence, so its run is opened, and waits."""
    hold = hold_on(tx, job)
    return Skip(hold.cause) if hold and not job.spec.fires_once else None


def hold_on(tx: Transaction, job: Job) -> Hold | None:
    """The spent cap that keeps the job back for longest, if one does."""
    return _longest_hold(tx, accounts) if (accounts := _accounts_of(tx, job)) else None


def hold_on_target(tx: Transaction, target: DeclaredTarget) -> Hold | None:
    return _longest_hold(tx, _target_accounts(target))


def refuse_if_held(tx: Transaction, hold: Hold | None) -> None:
    if hold:
        raise rate_limited(hold.sentence, wait_ms=hold.room_at_ms - tx.now_ms)


def waits_for_room(tx: Transaction, job: Job, run: Run) -> bool:
    """Put the attempt off if a cap has no room for it, and say whether it was."""
    if not (accounts := _accounts_of(tx, job)):
        return False
    # Before the tallies, so that a report which comes in between fails this commit.
    meters = {account: _meter(tx, account) for account, *_ in accounts}
    attempt, hold = run.attempts[-1], _longest_hold(tx, accounts)
    run.held_by = hold.cause if hold else None
    if hold:
        attempt.due_at_ms = min(hold.room_at_ms, tx.now_ms + LOOK_AGAIN_MS)
        return True
    if not all(_has_room_beside_others(tx, job, it, meters[it.name]) for it in accounts):
        attempt.due_at_ms = tx.now_ms + WAIT_FOR_TURN_MS
        return True
    for name, meter in meters.items():
        meter.started[run.id] = job.id
        _save(tx, name, meter)
    return False


def note_report(tx: Transaction, event: UsageReported) -> None:
    for account in _accounts_of(tx, event.job, held_or_not=True):
        meter = _meter(tx, account.name)
        for measure, amount in usage.amounts_of(event.usage).items():
            meter.dearest[measure] = max(amount, meter.dearest.get(measure, 0))
        _save(tx, account.name, meter)


def _accounts_of(tx: Transaction, job: Job, *, held_or_not: bool = False) -> list[Account]:
    """Those whose caps bind the job. With no cap, this reads only the target, as a send does."""
    target = find_target(tx, job.target.name) if job.target.name else None
    if target is None or not (target.caps or job.spec.caps):
        return []
    accounts, caps = _target_accounts(target), job.spec.caps
    if caps and job.origin:
        # A cap must not silence the news that it is spent, nor a message that costs nothing.
        is_bound = job.origin.purpose == "then" or held_or_not
        payers = tx.peek(JOBS, [job.origin.job_id]) if is_bound else []
        caps, measures = payers[0].spec.caps if payers else None, target.open_recipe(tx).measures
        limits = {it: most for it, most in caps.limits.items() if it in measures} if caps else {}
    else:
        limits = caps.limits if caps else {}
    return [Account(usage.payer_id(job), limits), *accounts] if limits else accounts


def _target_accounts(target: DeclaredTarget) -> list[Account]:
    name = usage.target_account(target.name)
    return [Account(name, target.caps.limits, OF_TARGET_PREFIX)] if target.caps else []


def _longest_hold(tx: Transaction, accounts: list[Account]) -> Hold | None:
    holds = []
    for name, limits, cause_prefix in accounts:
        for measure, limit in limits.items():
            spent = 0
            # Going back in time, there is room once the minute that fills the cap is a day old.
            for minute_ms, amount in reversed(usage.spent_by_minute(tx, name, measure)):
                if (spent := spent + amount) >= limit:
                    holds.append(Hold(minute_ms + DAY_MS, cause_prefix + FIELD_OF[measure], limit))
                    break
    return max(holds, default=None)


def _has_room_beside_others(tx: Transaction, job: Job, account: Account, meter: Meter) -> bool:
    others = tx.peek(JOBS, set(meter.started.values()) - {job.id})
    in_flight = {run.id for it in (job, *others) for run in it.open_runs if run.is_in_flight}
    meter.started = {run: it for run, it in meter.started.items() if run in in_flight}
    for measure, limit in account.limits.items() if meter.started else ():
        spent = sum(amount for _, amount in usage.spent_by_minute(tx, account.name, measure))
        if spent + len(meter.started) * meter.dearest.get(measure, limit) >= limit:
            return False
    return True


def _meter(tx: Transaction, account: str) -> Meter:
    return tx.get(METERS, account) or Meter()


def _save(tx: Transaction, account: str, meter: Meter) -> None:
    meter.written_at_ms = tx.now_ms
    tx.put(METERS, account, meter)
