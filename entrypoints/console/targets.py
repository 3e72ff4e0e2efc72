"""The targets that a visitor may use. Their recipes hold addresses and secrets, and stay shut."""

from agentcron.core.console import target_uses
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Visit

JOBS_NAMED = 5

pages = Pages()


@pages.get("/targets")
def list_targets(tx: Transaction, visit: Visit) -> Page:
    cursor = visit.query.text("cursor") or None
    uses, next_cursor = target_uses.page_of_uses(tx, visit.visitor, cursor)
    context = {
        "uses": uses,
        "cursor": cursor,
        "next_cursor": next_cursor,
        "jobs_named": JOBS_NAMED,
        "jobs_asked": target_uses.JOBS_ASKED,
    }
    return Page("targets.html", context)
