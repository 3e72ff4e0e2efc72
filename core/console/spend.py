"""What all that a visitor reaches has spent and saved, by day. It reads only tallies."""

from datetime import date
from typing import NamedTuple

from agentcron.core.console.overview import sample_schedules
from agentcron.core.console.visitors import Visitor
from agentcron.core.stats.usage import EVERY_JOB, Figures, by_day, total_of
from agentcron.core.storage.transaction import Transaction

MOST_WATCHES_ADDED = 50


class Spend(NamedTuple):
    days: dict[date, Figures]
    is_whole: bool = True


def spend_of(tx: Transaction, visitor: Visitor, days: int, zone: str) -> Spend:
    if visitor.member is None:
        return Spend(by_day(tx, visitor.job_id or EVERY_JOB, days, zone))
    # An agent reports no usage, but its watches save wake-ups.
    sample = sample_schedules(tx, visitor)
    watching = [job.id for job in sample.jobs if job.watch]
    accounts = visitor.member.id, *watching[:MOST_WATCHES_ADDED]
    histories = [by_day(tx, whose, days, zone) for whose in accounts]
    sums = {day: total_of(history[day] for history in histories) for day in histories[0]}
    return Spend(sums, sample.is_whole and len(watching) <= MOST_WATCHES_ADDED)
