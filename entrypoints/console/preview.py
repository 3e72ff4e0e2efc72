"""Trying a schedule. Nothing is stored."""

from datetime import date, datetime, time
from urllib.parse import urlencode

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import format_instant, parse_instant
from agentcron.core.schedules.new_rules import first_instant_ms
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import zone_of
from agentcron.core.schedules.when import schedule_fields
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.forms import Fields
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit
from agentcron.entrypoints.console.when_fields import Names, worded_for_form
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.schemas.jobs import PreviewInput

OCCURRENCES_SHOWN = 20
_NAMES: Names = {
    "schedule.cron": ("expression", "The expression"),
    "schedule.phrase": ("expression", "The phrase"),
    "schedule.rrule": ("expression", "The rule"),
    "schedule.timezone": ("timezone", "The zone"),
    "from": ("from", "The date in From"),
}

pages = Pages()


def show_form(tx: Transaction, visit: Visit) -> Page:
    return Page("preview.html", {"typed": _typed(visit.form or visit.query), "preview": None})


@pages.get("/preview", back=show_form)
def show_preview(tx: Transaction, visit: Visit) -> Page:
    typed, cursor = _typed(visit.form or visit.query), visit.query.text("cursor")
    if not typed["expression"]:
        return show_form(tx, visit)
    members = schedule_fields(typed["expression"])
    if typed["timezone"]:
        members["timezone"] = typed["timezone"]
    with worded_for_form(_NAMES):
        body = load(PreviewInput(), {"schedule": members, "dialect": typed["dialect"] or "job"})
        schedule = parse_schedule(**body["schedule"], dialect=body["dialect"], now_ms=tx.now_ms)
        zone = zone_of(schedule) or canonical_zone(typed["timezone"] or "UTC", "schedule.timezone")
        after_ms = _before_day_ms(typed["from"], zone) if typed["from"] else tx.now_ms
    after_ms = parse_instant(cursor, "cursor") if cursor else after_ms
    result = preview(schedule, after_ms=after_ms, count=OCCURRENCES_SHOWN, timezone=zone)
    last_ms = result.occurrences[-1].at_ms if result.occurrences else None
    context = {
        "typed": typed,
        "preview": result,
        "preview_zone": zone,
        "asked": _asked(typed),
        "cursor": cursor,
        "next_cursor": last_ms and schedule.next_after(last_ms) and format_instant(last_ms),
    }
    return Page("preview.html", context)


@pages.post("/preview", back=show_form)
def ask_for_preview(tx: Transaction, visit: Visit) -> Redirect:
    """What is valid is short enough for an address, which can then be shared."""
    show_preview(tx, visit)
    return Redirect(f"/preview?{urlencode(_asked(_typed(visit.form)))}")


def _typed(fields: Fields) -> dict[str, str]:
    return {name: fields.text(name) for name in ("expression", "timezone", "from", "dialect")}


def _asked(typed: dict[str, str]) -> list[tuple[str, str]]:
    return [(name, text) for name, text in typed.items() if text]


def _before_day_ms(text: str, zone: str) -> int:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise invalid("from", "from must be written as 2027-03-28.") from None
    return first_instant_ms(datetime.combine(day, time()), zone, "from") - 1
