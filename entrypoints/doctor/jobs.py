"""The check of the jobs themselves: which of them are not doing their work, and why."""

from collections import defaultdict
from itertools import islice

from agentcron.core.jobs.caps import CAUSES
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing.lists import conditions_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.doctor.report import Report

_PAGE_SIZE = 1000
_JOBS_NAMED = 3
_SEE_THE_RUNS = "See the runs in the console, or with `agentcron job runs`."
_ADVICE = {
    "ssrf_blocked": "List its network there, as when the job was made, and restart the service.",
    "not_taken": "Start `agentcron pull`, or whatever takes these triggers.",
    **dict.fromkeys(
        ["max_runs_per_day", *CAUSES], "Raise that limit, or wait until the day has room."
    ),
    "agent_halted": "`agentcron admin agent reset` or `admin org reset` frees it.",
}


def check_jobs(report: Report, tx: Transaction) -> None:
    """Report the jobs in trouble: one finding for each cause, however many share it."""
    troubled: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    jobs = tx.scan(JOBS, page_size=_PAGE_SIZE)
    while page := list(islice(jobs, _PAGE_SIZE)):
        for job_id, condition in conditions_of(tx, page).items():
            if condition.needs_attention or condition.state == "held":
                troubled[condition.state, condition.cause or ""].append(job_id)
    for (state, cause), job_ids in troubled.items():
        others = f" and {len(job_ids) - _JOBS_NAMED:,} more" if len(job_ids) > _JOBS_NAMED else ""
        report.add(
            "jobs",
            "warning",
            f"{', '.join(job_ids[:_JOBS_NAMED])}{others}: {state} ({cause}). {explain(cause)}. "
            f"{_ADVICE.get(cause.removeprefix('check_'), _SEE_THE_RUNS)}",
        )
    report.otherwise("jobs", "ok", "None is failing, missed or held back.")
