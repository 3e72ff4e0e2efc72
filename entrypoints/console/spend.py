"""Spend and wake-ups saved, by day: a page for the service, and a chart for a job's page."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import NamedTuple

from agentcron.core.console.spend import spend_of
from agentcron.core.jobs.caps import MICROS_PER_USD
from agentcron.core.jobs.job import Job
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.stats.usage import Figures, by_day, total_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import labels
from agentcron.entrypoints.console.chart import BAR_SHARE, LEAST_HEIGHT, PLOT_HEIGHT
from agentcron.entrypoints.console.pages import Page, Pages, Visit
from agentcron.entrypoints.shapes.formats import dollars

DAYS = 30
_DAYS_PER_TICK = 7

pages = Pages()


class DayBar(NamedTuple):
    day: date
    shown: str
    x: float
    y: float
    height: float
    has_tick: bool


class Series(NamedTuple):
    name: str
    tone: labels.Tone
    total: str
    today: str
    tallest: str
    bars: list[DayBar]


class SpendChart(NamedTuple):
    series: list[Series]
    """Leaves out a figure that is nothing on every day."""
    days: list[date]
    bar_width: float
    zone: str


class _Measure(NamedTuple):
    name: str
    tone: labels.Tone
    amount: Callable[[Figures], int]
    show: Callable[[int], str] = "{:,}".format


_MEASURES = (
    _Measure("Cost", "info", lambda it: it.cost_micro_usd, lambda n: dollars(n / MICROS_PER_USD)),
    _Measure("Tokens", "info", lambda it: it.tokens),
    _Measure("Wake-ups saved", "good", lambda it: it.wakeups_saved),
)


@pages.get("/spend")
def show_spend(tx: Transaction, visit: Visit) -> Page:
    zone = canonical_zone(visit.query.text("zone") or "UTC", "The time zone")
    days, is_whole = spend_of(tx, visit.visitor, DAYS, zone)
    return Page("spend.html", {"spend": _draw(days, zone), "is_whole": is_whole})


def chart_of_job(tx: Transaction, job: Job) -> SpendChart:
    """What `spend_chart.html` needs as `spend`. It includes the job's hand-ons."""
    return _draw(by_day(tx, job.id, DAYS, labels.zone(job)), labels.zone(job))


def _draw(days: Mapping[date, Figures], zone: str) -> SpendChart:
    total = total_of(days.values())
    series = [_series(measure, days) for measure in _MEASURES if measure.amount(total)]
    return SpendChart(series, list(days), round(100 / len(days) * BAR_SHARE, 2), zone)


def _series(measure: _Measure, days: Mapping[date, Figures]) -> Series:
    name, tone, amount_of, show = measure
    amounts = [amount_of(figures) for figures in days.values()]
    bars = []
    for index, (day, amount) in enumerate(zip(days, amounts, strict=True)):
        height = round(max(LEAST_HEIGHT, PLOT_HEIGHT * amount / max(amounts)), 2) if amount else 0
        x = round(100 / len(days) * (index + (1 - BAR_SHARE) / 2), 2)
        # Counted from the end, where a label would be cut off.
        has_tick = (len(days) - index) % _DAYS_PER_TICK == 0
        bars.append(DayBar(day, show(amount), x, round(PLOT_HEIGHT - height, 2), height, has_tick))
    return Series(name, tone, show(sum(amounts)), show(amounts[-1]), show(max(amounts)), bars)
