"""Tokens, cost and wake-ups saved, as a person reads them."""

from typing import TYPE_CHECKING

from agentcron.entrypoints.cli.job.text import table

if TYPE_CHECKING:
    from agentcron.entrypoints.shapes.views.usage import DailyUsage


def local_zone() -> str:
    from agentcron.entrypoints.config.machine import machine_zone_name

    return machine_zone_name() or "UTC"


def usage_lines(usage: "DailyUsage", heading: str = "DAY") -> list[str]:
    """A table of the days on which there was any, newest first, after an empty line."""
    rows = [
        (day["date"], f"{tokens:,}", f"${cost:,.4f}" if cost else None, f"{saved:,}")
        for day in reversed(usage["days"])
        for tokens, cost, saved in [
            (day["input_tokens"] + day["output_tokens"], day["cost_usd"], day["wakeups_saved"])
        ]
        if tokens or cost or saved
    ]
    return ["", *table([(heading, "TOKENS", "COST", "WAKE-UPS SAVED"), *rows])] if rows else []
