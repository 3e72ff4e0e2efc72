"""The punctuality chart's geometry, in percentages, so that it stretches and its text does not."""

from typing import NamedTuple

from agentcron.core.base.instants import HOUR_MS
from agentcron.core.console.punctuality import Punctuality
from agentcron.core.schedules.zones import local_time

PLOT_HEIGHT = 84
# One miss among thousands of runs must still show.
LEAST_HEIGHT = 2
BAR_SHARE = 0.72


class Segment(NamedTuple):
    tone: str
    y: float
    height: float


class Bar(NamedTuple):
    start_ms: int
    on_time: int
    late: int
    missed: int
    merged: int
    x: float
    segments: list[Segment]
    tick: str


class Chart(NamedTuple):
    punctuality: Punctuality
    bars: list[Bar]
    bar_width: float
    tallest: int


def draw(punctuality: Punctuality, zone: str = "UTC") -> Chart:
    periods = punctuality.periods
    slot = 100 / len(periods)
    tallest = max(it.sent + it.missed + it.merged for it in periods.values())
    bars = []
    for index, (start_ms, summary) in enumerate(periods.items()):
        counts = summary.sent - summary.late, summary.late, summary.missed, summary.merged
        # A label at the very end would be cut off.
        tick = _tick(start_ms, punctuality.period_ms, zone) if index < len(periods) - 3 else ""
        x = round(slot * (index + (1 - BAR_SHARE) / 2), 2)
        bars.append(Bar(start_ms, *counts, x, _stack(counts, tallest), tick))
    return Chart(punctuality, bars, round(slot * BAR_SHARE, 2), tallest)


def _stack(counts: tuple[int, ...], tallest: int) -> list[Segment]:
    segments, y = [], float(PLOT_HEIGHT)
    for tone, count in zip(("good", "warn", "bad", "info"), counts, strict=True):
        if count > 0:
            height = max(LEAST_HEIGHT, (PLOT_HEIGHT - 3 * LEAST_HEIGHT) * count / tallest)
            y -= height
            segments.append(Segment(tone, round(y, 2), round(height, 2)))
    return segments


def _tick(start_ms: int, period_ms: int, zone: str) -> str:
    moment = local_time(zone, start_ms)
    if period_ms == HOUR_MS:
        return "" if moment.hour % 4 else f"{moment:%H:%M}"
    is_first_of_day = local_time(zone, start_ms - period_ms).day != moment.day
    return f"{moment:%a}" if is_first_of_day else ""
