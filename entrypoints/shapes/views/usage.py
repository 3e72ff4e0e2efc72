"""Tokens, cost and wake-ups saved, by day."""

from collections.abc import Mapping
from typing import Any, TypedDict

from agentcron.core.jobs.caps import MICROS_PER_USD
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.stats.usage import Figures, by_day, total_of
from agentcron.core.storage.transaction import Transaction


class UsageFigures(TypedDict):
    input_tokens: int
    output_tokens: int
    cost_usd: float
    wakeups_saved: int


class UsageDay(UsageFigures):
    date: str


class DailyUsage(TypedDict):
    timezone: str
    days: list[UsageDay]
    total: UsageFigures


def daily_usage(tx: Transaction, whose: str, query: Mapping[str, Any]) -> DailyUsage:
    """What a loaded `UsageQuery` asks for."""
    zone = canonical_zone(query["timezone"], "timezone")
    days = by_day(tx, whose, query["days"], zone)
    return {
        "timezone": zone,
        "days": [{"date": day.isoformat(), **_figures(it)} for day, it in days.items()],
        "total": _figures(total_of(days.values())),
    }


def _figures(figures: Figures) -> UsageFigures:
    return {
        "input_tokens": figures.input_tokens,
        "output_tokens": figures.output_tokens,
        "cost_usd": figures.cost_micro_usd / MICROS_PER_USD,
        "wakeups_saved": figures.wakeups_saved,
    }
