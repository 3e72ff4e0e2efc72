"""python -m tests.failovers [--rounds N] [--store NAME]... [--asynchronous]"""

import statistics
import tempfile
import time
from pathlib import Path

import click

from tests.failovers.trial import STORES, with_failovers
from tests.kills.report import print_report


@click.command()
@click.option("--rounds", type=click.IntRange(min=1), default=20, show_default=True)
@click.option("--store", "stores", type=click.Choice(STORES), multiple=True, help="[default: all]")
@click.option("--asynchronous", is_flag=True, help="Wait for no replica, to see the audit fail.")
def main(rounds, stores, asynchronous):
    """Fail over under load, and print a Markdown table. Exits 1 on any problem."""
    print_report(stores or STORES, lambda store: _measure(store, rounds, not asynchronous))


def _measure(store, rounds, synchronous):
    started_at = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        trial = with_failovers(store, Path(directory), rounds, synchronous=synchronous)
    jobs, resumed_after_ms = trial.audit.histories, trial.resumed_after_ms
    return {
        "Failovers": len(resumed_after_ms),
        "Jobs acknowledged, one occurrence each": len(jobs),
        "Occurrences that arrived": sum(bool(job.arrivals) for job in jobs),
        "Logged with a cause instead": sum(not j.arrivals and j.has_logged_cause for j in jobs),
        "Attempts logged as `lost`": trial.audit.lost_attempts,
        "Repeats received": trial.audit.repeats,
        "Jobs lost": sum(not job.is_stored for job in jobs),
        "Occurrences lost": sum(job.is_lost for job in jobs),
        "Occurrences logged twice": sum(len(job.runs) > 1 for job in jobs),
        "Occurrences sent on a write that was lost": len(trial.sent_unlogged),
        "From promotion to firing: median, ms": round(statistics.median(resumed_after_ms)),
        "From promotion to firing: longest, ms": max(resumed_after_ms),
        "Seconds": round(time.monotonic() - started_at),
    }, trial.problems


if __name__ == "__main__":
    main()
