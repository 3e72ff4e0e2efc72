"""python -m tests.kills [--kills N] [--store NAME]..."""

import tempfile
import time
from pathlib import Path

import click

from tests.kills.deployment import STORES, WORKERS, deploy
from tests.kills.paid_work import with_paid_work
from tests.kills.report import print_report
from tests.kills.trials import with_kills, with_no_fault


@click.command()
@click.option("--kills", type=click.IntRange(min=1), default=200, show_default=True)
@click.option("--store", "stores", type=click.Choice(STORES), multiple=True, help="[default: all]")
def main(kills, stores):
    """Kill the service during bursts, and print a Markdown table. Exits 1 on any problem."""
    print_report(stores or STORES, lambda store: _measure(store, kills))


def _measure(store, kills):
    started_at = time.monotonic()
    with tempfile.TemporaryDirectory() as directory, deploy(store, Path(directory)) as deployment:
        calm = with_no_fault(deployment, jobs=2 * kills)
        killed, stormy = with_kills(deployment, kills)
        (folder := Path(directory, "commands")).mkdir()
        paid = with_paid_work(deployment, -(-kills // WORKERS), folder)
    problems = list(dict.fromkeys(calm.problems + stormy.problems + paid.problems))
    if calm.repeats:
        problems.append(f"{calm.repeats} duplicates were sent with no fault")
    if not stormy.lost_attempts:
        problems.append("no kill cut an attempt short, so the trial shows nothing")
    jobs = stormy.histories
    return {
        "Workers killed": killed["worker"],
        "APIs killed": killed["api"],
        "Store servers killed": killed["server"],
        "Jobs acknowledged, one occurrence each": len(jobs),
        "Occurrences that arrived": sum(bool(job.arrivals) for job in jobs),
        "Logged with a cause instead": sum(not j.arrivals and j.has_logged_cause for j in jobs),
        "Attempts logged as `lost`": stormy.lost_attempts,
        "Repeats received": stormy.repeats,
        "Jobs lost": sum(not job.is_stored for job in jobs),
        "Occurrences lost": sum(job.is_lost for job in jobs),
        "Occurrences with two delivery ids": sum(job.has_two_delivery_ids for job in jobs),
        "Occurrences that arrived early": sum(job.came_early for job in jobs),
        f"With no fault and {WORKERS} workers: occurrences": len(calm.histories),
        f"With no fault and {WORKERS} workers: duplicates": calm.repeats,
        "Commands, with every worker killed during or just after": paid.jobs,
        "Commands: attempts logged as `lost`": paid.lost_attempts,
        "Commands: overlaps, needless repeats and answers lost": len(paid.problems),
        "Seconds": round(time.monotonic() - started_at),
    }, problems


if __name__ == "__main__":
    main()
