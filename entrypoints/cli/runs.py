"""`agentcron runs`: the runs of all one's jobs."""

import heapq
import json
from datetime import datetime
from itertools import islice
from operator import itemgetter
from typing import Any

import click

from agentcron.entrypoints.cli.job.fields import given, label_option
from agentcron.entrypoints.cli.job.options import json_option, url_option
from agentcron.entrypoints.cli.job.text import run_lines
from agentcron.entrypoints.cli.job.usage import local_zone, usage_lines
from agentcron.entrypoints.cli.times import PastTime

_USUAL_COUNT = 50


@click.command()
@click.option("--since", type=PastTime(), help="Such as yesterday, 3h or 2027-01-31.")
@click.option("--until", type=PastTime(), help="In the same forms.")
@click.option(
    "--failed", is_flag=True, help="Only those that failed, or were missed or superseded."
)
@click.option("--status", help="Only those with this status.")
@label_option
@click.option(
    "--count", "-n", type=click.IntRange(1, 10**6), help=f"How many.  [default: {_USUAL_COUNT}]"
)
@click.option("--retry", is_flag=True, help="Send again all that match and never succeeded.")
@url_option
@json_option
def runs(
    failed: bool, count: int | None, retry: bool, url: str | None, as_json: bool, **options: Any
) -> None:
    """List the runs of all your jobs, newest first, and their usage."""
    from agentcron.core.management.requested_runs import RESENDABLE
    from agentcron.entrypoints.cli.service import note, open_service

    filters = given(options)
    if failed and "status" in filters:
        raise click.UsageError("Give --failed or --status, not both.")
    if retry and (count or "since" not in filters):
        raise click.UsageError(
            "A run may cost money, so bound --retry with --since. It takes no --count."
        )
    with open_service(url) as service:
        if retry:
            sent = service.owner.retry_runs(**filters)
            said = f"Sending {sent['count']:,} again." + (
                f" {sent['skipped']:,} cannot be sent." if sent["skipped"] else ""
            )
            click.echo(json.dumps(sent) if as_json else said)
            service.warn_if_no_worker(service.owner)
            return
        queries = [{**filters, "status": status} for status in RESENDABLE] if failed else [filters]
        lists = (service.owner.runs(**query) for query in queries)
        matching = heapq.merge(*lists, key=itemgetter("run_id"), reverse=True)
        found = list(islice(matching, count or _USUAL_COUNT))
        usage = service.owner.usage(days=_days_since(filters.get("since")), timezone=local_zone())
        lines = [*run_lines(found, with_jobs=True), *usage_lines(usage, "ALL JOBS")]
        click.echo(json.dumps({"runs": found, "usage": usage}) if as_json else "\n".join(lines))
        if next(matching, None):
            note("There are more. Raise --count to see them.")
        service.warn_if_no_worker(service.owner)


def _days_since(since: datetime | None) -> int | None:
    from agentcron.core.policy import MAX_RETENTION_DAYS

    if since is None:
        return None
    days = (datetime.now().astimezone().date() - since.date()).days + 1
    return min(max(days, 1), MAX_RETENTION_DAYS)
