"""Sets the watch of a job that a key or the embedding program owns."""

from collections.abc import Mapping

from agentcron.core.base.errors import invalid
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.delivery.interfaces import Probe, source_of
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.sealing import seal_text, unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.watches.changes import cancel_checks


def set_watch(tx: Transaction, job: Job, fields: Mapping[str, str] | None) -> None:
    """The watch that is in place keeps what it knows. One that knows nothing is checked now."""
    current, wanted = job.watch, _wanted(tx, job, fields) if fields is not None else None
    if _definition(wanted) != _definition(current):
        job.progress.edit_count += 1
        cancel_checks(tx, job)
        job.watch = wanted
        if wanted:
            source_of(tx, wanted).validate(tx, job, wanted)
    is_checking = any(run.is_checking for run in job.open_runs)
    if job.watch and job.watch.seen is None and job.status == "active" and not is_checking:
        start_run(tx, job, Probe(job.watch), tx.now_ms, "manual")


def watch_fields(tx: Transaction, watch: Watch) -> dict[str, str]:
    """The fields that would set this watch."""
    fields = {"url": unseal_text(tx, watch.url), "target": watch.target, "select": watch.select}
    return {name: text for name, text in fields.items() if text}


def _wanted(tx: Transaction, job: Job, fields: Mapping[str, str]) -> Watch:
    if job.key is None and job.access.member_id is None:
        raise invalid("watch", "watch needs a job that an API key owns.")
    url, target, current = fields.get("url", "").strip(), fields.get("target"), job.watch
    if bool(url) == bool(target):
        raise invalid("watch", "Give a watch either url or target.")
    return Watch(
        edition=job.progress.edit_count + 1,
        url=seal_text(tx, url, current.url if current else None),
        target=target,
        select=fields.get("select", "").strip(),
        wakeups_saved=current.wakeups_saved if current else 0,
    )


def _definition(watch: Watch | None) -> tuple[str | None, ...]:
    return (watch.url, watch.target, watch.select) if watch else ()
