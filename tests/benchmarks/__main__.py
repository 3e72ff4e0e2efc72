"""python -m tests.benchmarks [ROW]..."""

import resource
import sys
import tempfile
import traceback
from pathlib import Path

import click

from tests.benchmarks import api, bursts, console, fairness, history, watches
from tests.benchmarks.agents import agents
from tests.benchmarks.bench import TRANSPORTS, Bench
from tests.benchmarks.chart import burst_chart
from tests.benchmarks.figures import Figure
from tests.benchmarks.idle import idle
from tests.benchmarks.lone_job import lone_job, million_stored
from tests.benchmarks.scaling import scaling

QUICK_SCALE = 0.02
OPEN_FILES = 10_240

# Each takes the bench, and yields figures.
ROWS = {
    "burst": bursts.burst,
    "redis": bursts.redis,
    "postgres": bursts.postgres,
    "tls": bursts.tls,
    "many-hosts": bursts.many_hosts,
    "scaling": scaling,
    "huge-burst": bursts.huge_burst,
    "lone-job": lone_job,
    "dead-hosts": fairness.dead_hosts,
    "hung-neighbours": fairness.hung_neighbours,
    "slow-hosts": fairness.slow_hosts,
    "million-stored": million_stored,
    "history": history.history,
    "retention": history.retention,
    "registration": api.registration,
    "api-in-burst": api.api_in_burst,
    "console": console.console,
    "watched-day": watches.watched_day,
    "beside-watches": watches.beside_watches,
    "idle": idle,
    "agents": lambda bench: agents(bench.new_directory()),
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--quick", is_flag=True, help="Run at small sizes, only to see that the rows work.")
@click.option(
    "--transport", "transports", multiple=True, default=TRANSPORTS, type=click.Choice(TRANSPORTS)
)
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="An SVG to write.")
def main(rows, quick, transports, chart):
    """Measure the rows named, or all of them, and print a Markdown table."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))
    click.echo("| Row | Measure | Result | Target | |\n|---|---|---|---|---|")
    broken_rows = []
    with (
        tempfile.TemporaryDirectory() as directory,
        Bench(Path(directory), scale=QUICK_SCALE if quick else 1, transports=transports) as bench,
    ):
        for row in rows or ROWS:
            try:
                for figure in ROWS[row](bench):
                    _print(row, Figure(*figure))
            except Exception:
                # The rows that follow take minutes, and are still worth having.
                traceback.print_exc()
                _print(row, Figure("did not finish", "see the error", is_met=False))
                broken_rows.append(row)
        if chart:
            chart.write_text(burst_chart(bench))
    sys.exit(1 if broken_rows else 0)


def _print(row, figure):
    click.echo(
        f"| {row} | {figure.measure} | {figure.result} | {figure.target} | {figure.verdict} |"
    )


if __name__ == "__main__":
    main()
