"""Tokens, cost and wake-ups saved, counted in tallies as results arrive.

There are two counts. An account's holds the last 24 hours by the minute, for its cap. A history
holds the retention period by the quarter of an hour, which fits the days of every time zone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from agentcron.core.jobs.caps import MICROS_PER_USD, TOKENS, Amounts, Measure
from agentcron.core.jobs.events import RunEnded, UsageReported
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import Usage
from agentcron.core.jobs.runs import Run
from agentcron.core.ports.store import Tally
from agentcron.core.schedules.schedule import MIN_SPACING_MS
from agentcron.core.schedules.zones import local_time
from agentcron.core.stats.tallies import period_start
from agentcron.core.storage.transaction import Transaction

EVERY_JOB = "all"
USUAL_DAYS = 7
_HISTORY_PERIOD_MS = 15 * MINUTE_MS
_MOST_REPORTED = TOKENS[-1]
"""Enough to spend any cap. More, from an agent that is broken, could overflow a tally."""


class Figures(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_micro_usd: int = 0
    wakeups_saved: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def total_of(figures: Iterable[Figures]) -> Figures:
    return Figures(*map(sum, zip(*figures, strict=True)))


def payer_id(job: Job) -> str:
    """The job on whose account this one runs. A hand-on runs on that of the job that caused it."""
    return job.origin.job_id if job.origin and job.origin.job_id else job.id


def target_account(name: str) -> str:
    return f"target:{name}"


def amounts_of(usage: Usage) -> Amounts:
    """What it counts for against each cap. A figure that was not reported is left out."""
    figures = _figures_of(usage)
    amounts: Amounts = {}
    if usage.input_tokens is not None or usage.output_tokens is not None:
        amounts["tokens"] = figures.input_tokens + figures.output_tokens
    if usage.cost_usd is not None:
        amounts["cost"] = figures.cost_micro_usd
    return amounts


def count_usage(tx: Transaction, event: UsageReported) -> None:
    """Count it whether or not there is a cap, so that a new cap knows the last 24 hours."""
    job, run, usage = event
    minute_ms = period_start(_began_at_ms(tx, run), MINUTE_MS)
    for account in (payer_id(job), target_account(job.target.name or "")):
        for measure, amount in amounts_of(usage).items():
            key = _account_partition(account, measure), f"{minute_ms:015}"
            tx.add(Tally(key, amount, minute_ms + DAY_MS))
    _add_to_histories(tx, job, minute_ms, _figures_of(usage))


def count_wakeup_saved(tx: Transaction, event: RunEnded) -> None:
    if event.run.final_reason == "unchanged":
        _add_to_histories(tx, event.job, tx.now_ms, Figures(wakeups_saved=1))


def spent_by_minute(tx: Transaction, account: str, measure: Measure) -> list[tuple[int, int]]:
    """The minutes of the last 24 hours in which the account spent, oldest first, with how much."""
    found = tx.tallies(_account_partition(account, measure), after=f"{tx.now_ms - DAY_MS:015}")
    return sorted((int(minute), amount) for minute, amount in found.items())


def by_day(tx: Transaction, whose: str, days: int, zone: str) -> dict[date, Figures]:
    """The last `days` days in `zone`, today last. `whose` is a job's id, a member's or `EVERY_JOB`.

    Days that lie beyond the retention period are left out.
    """
    days, today = min(days, tx.policy.retention_days), local_time(zone, tx.now_ms).date()
    from_ms = max(0, tx.now_ms - (days + 1) * DAY_MS)
    sums: defaultdict[date, Counter[str]] = defaultdict(Counter)
    for name, amount in tx.tallies(_history_partition(whose), after=f"{from_ms:015}").items():
        start, _, figure = name.partition("/")
        sums[local_time(zone, int(start)).date()][figure] += amount
    dates = (today - timedelta(days=ago) for ago in reversed(range(days)))
    return {day: Figures(**sums[day]) for day in dates}


def _began_at_ms(tx: Transaction, run: Run) -> int:
    """A punctual run's own instant, so that a daily job has room again at its next occurrence."""
    sent_at_ms = run.attempts[-1].sent_at_ms or tx.now_ms
    return run.scheduled_at_ms if sent_at_ms - run.scheduled_at_ms < MIN_SPACING_MS else sent_at_ms


def _figures_of(usage: Usage) -> Figures:
    # However cheap a call is, enough of them must reach the cap.
    cost = max(1, round(usage.cost_usd * MICROS_PER_USD)) if usage.cost_usd else 0
    reported = usage.input_tokens or 0, usage.output_tokens or 0, cost
    return Figures(*(min(figure, _MOST_REPORTED) for figure in reported))


def _add_to_histories(tx: Transaction, job: Job, at_ms: int, figures: Figures) -> None:
    start_ms = period_start(at_ms, _HISTORY_PERIOD_MS)
    # The same for every writer, so that none has to wait for another to move it.
    expires_at_ms = start_ms + _HISTORY_PERIOD_MS + tx.policy.retention_ms
    for whose in filter(None, (payer_id(job), job.access.member_id, EVERY_JOB)):
        for figure, amount in figures._asdict().items():
            if amount:
                key = _history_partition(whose), f"{start_ms:015}/{figure}"
                tx.add(Tally(key, amount, expires_at_ms))


def _account_partition(account: str, measure: Measure) -> str:
    return f"spent-{measure}:{account}"


def _history_partition(whose: str) -> str:
    return f"usage:{whose}"
