"""Trying an expression. Nothing is stored."""

from agentcron.core.base.errors import invalid
from agentcron.core.schedules.parsing import parse_expression
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Visit

OCCURRENCES_SHOWN = 10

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
    zone = canonical_zone(typed["timezone"] or "UTC", "The zone")
    schedule = parse_expression(
        typed["expression"],
        zone,
        dialect=typed["dialect"] or "job",
        now_ms=tx.now_ms,
        field="The expression",
        zone_field="The zone",
    )
    result = preview(schedule, after_ms=tx.now_ms, count=OCCURRENCES_SHOWN)
    return page._replace(context={**typed, "preview": result, "preview_zone": zone})
