"""Spend and wake-ups saved, by day."""

from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Pages, Redirect, Visit

pages = Pages()


@pages.get("/spend")
def show_spend(tx: Transaction, visit: Visit) -> Redirect:
    return Redirect("/")
