"""Trying a schedule. Nothing is stored."""

from typing import Any

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import zone_of
from agentcron.core.schedules.when import schedule_fields
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Visit

OCCURRENCES_SHOWN = 10
_NAMES = {"cron": "The expression", "phrase": "The phrase", "rrule": "The rule"}

pages = Pages()


def show_form(tx: Transaction, visit: Visit) -> Page:
    typed = {name: visit.query.text(name) for name in ("expression", "timezone", "dialect")}
    return Page("preview.html", {**typed, "preview": None})


@pages.get("/preview", back=show_form)
def show_preview(tx: Transaction, visit: Visit) -> Page:
    page = show_form(tx, visit)
    typed = page.context
    if not typed["expression"]:
        return page
    if typed["dialect"] not in ("", "job", "named"):
        raise invalid("dialect", "dialect must be job or named.")
    zone = canonical_zone(typed["timezone"], "The zone") if typed["timezone"] else None
    members: dict[str, Any] = schedule_fields(typed["expression"])
    (member,) = members
    try:
        schedule = parse_schedule(
            **members, timezone=zone, dialect=typed["dialect"] or "job", now_ms=tx.now_ms
        )
    except Refusal as refusal:
        name = _NAMES[member]
        raise invalid(name, refusal.message.replace(f"schedule.{member}", name)) from None
    result = preview(schedule, after_ms=tx.now_ms, count=OCCURRENCES_SHOWN)
    zone = zone_of(schedule) or zone or "UTC"
    return page._replace(context={**typed, "preview": result, "preview_zone": zone})
