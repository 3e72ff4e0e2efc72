"""The runs of all jobs."""

from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Pages, Redirect, Visit

pages = Pages()


@pages.get("/runs")
def show_runs(tx: Transaction, visit: Visit) -> Redirect:
    return Redirect("/")
