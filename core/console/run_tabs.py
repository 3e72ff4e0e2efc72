"""The ways in which a job's page narrows its runs."""

from collections.abc import Callable, Iterator

from agentcron.core.base.errors import invalid
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run, Sample
from agentcron.core.management import run_log
from agentcron.core.storage.transaction import Transaction


def _was_sent(sample: Sample) -> bool:
    return sample.delay_ms is not None


def _has_failed(sample: Sample) -> bool:
    """A frequent job's failures end as superseded, since the next run cuts their retries short."""
    return sample.status == "failed" or (sample.status == "superseded" and _was_sent(sample))


_TABS: dict[str, Callable[[Sample], bool]] = {
    "woke": _was_sent,
    "unchanged": lambda sample: sample.status == "cancelled" and not _was_sent(sample),
    "failed": _has_failed,
    "missed": lambda sample: sample.status == "missed",
    "superseded": lambda sample: sample.status == "superseded",
}


def tabs_of(job: Job) -> list[str]:
    return [tab for tab in _TABS if job.watch or tab not in ("woke", "unchanged")]


def runs_under(tx: Transaction, job: Job, tab: str, cursor: str | None) -> Iterator[Run]:
    """Newest first. With no tab, all of them."""
    if tab and tab not in _TABS:
        raise invalid("status", "There is no such list of runs. Use one of the page's links.")
    runs = run_log.newest_first(tx, job, cursor=cursor, admits=_TABS.get(tab))
    return (run for run in runs if tab != "unchanged" or run.final_reason == "unchanged")
