"""python -m tests.benchmarks [ROW]..."""

import resource
import tempfile
from pathlib import Path

import click

from tests.benchmarks import bursts
from tests.benchmarks.agents import agents
from tests.benchmarks.bench import TRANSPORTS, Bench
from tests.benchmarks.figures import Figure
from tests.benchmarks.idle import idle
from tests.benchmarks.lone_job import lone_job

QUICK_SCALE = 0.02
OPEN_FILES = 10_240

# Each takes the bench, and yields figures.
ROWS = {
    "burst": bursts.burst,
    "redis": bursts.redis,
    "postgres": bursts.postgres,
    "tls": bursts.tls,
    "many-hosts": bursts.many_hosts,
    "two-workers": bursts.two_workers,
    "huge-burst": bursts.huge_burst,
    "lone-job": lambda bench: lone_job(bench.new_directory()),
    "idle": lambda bench: idle(bench.new_directory()),
    "agents": lambda bench: agents(bench.new_directory()),
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--quick", is_flag=True, help="Run at small sizes, only to see that the rows work.")
@click.option(
    "--transport", "transports", multiple=True, default=TRANSPORTS, type=click.Choice(TRANSPORTS)
)
def main(rows, quick, transports):
    """Measure the rows named, or all of them, and print a Markdown table."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))
    click.echo("| Row | Measure | Result | Target | |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as directory,
        Bench(Path(directory), scale=QUICK_SCALE if quick else 1, transports=transports) as bench,
    ):
        for row in rows or ROWS:
            for figure in (Figure(*one) for one in ROWS[row](bench)):
                cells = row, figure.measure, figure.result, figure.target, figure.verdict
                click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
