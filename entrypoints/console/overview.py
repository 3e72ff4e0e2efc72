"""The first page: health, what is failing, what fires next, and punctuality."""

from agentcron.core.base.instants import DAY_MS, HOUR_MS
from agentcron.core.console import overview, punctuality
from agentcron.core.listing.lists import conditions_of
from agentcron.core.stats.health import check_health
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import chart, labels
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

pages = Pages()


@pages.get("/")
def show_overview(tx: Transaction, visit: Visit) -> Page | Redirect:
    visitor = visit.visitor
    if visitor.job_id:
        return Redirect(f"/jobs/{visitor.job_id}")
    sample = None if visitor.is_operator else overview.sample_jobs(tx, visitor)
    jobs = sample.jobs if sample else []
    if sample is None or not sample.is_whole:
        jobs = [*jobs, *overview.soonest_jobs(tx, visit.engine.store, visitor)]
    coming = overview.coming_next(jobs, conditions_of(tx, jobs))
    failing = overview.failing(tx, visitor, jobs)
    charted = punctuality.of_jobs(tx, sample.jobs) if sample else punctuality.of_service(tx)
    health = check_health(tx)
    outages = health.heartbeat.outages_since(tx.now_ms - DAY_MS) if health.heartbeat else []
    context = {
        "health": health,
        "outages": outages,
        "was_just_down": any(outage.ended_at_ms > tx.now_ms - HOUR_MS for outage in outages),
        "last_day": charted.since(tx.now_ms - DAY_MS) if sample else health.last_24h,
        "is_empty": overview.is_empty(tx, visitor),
        "failing": failing,
        "conditions": conditions_of(tx, failing.jobs),
        "coming": coming,
        "is_partial": sample is not None and not sample.is_whole,
        "agent_names": labels.agent_names(tx, [*failing.jobs, *(f.job for f in coming)]),
        "chart": chart.draw(charted),
    }
    return Page("overview.html", context)
