"""python -m tests.benchmarks [ROW]..."""

import tempfile
from pathlib import Path

import click

from tests.benchmarks.idle import idle
from tests.benchmarks.lone_job import lone_job

# Each takes an empty directory, and yields what it measured, the figure and the target.
ROWS = {"lone-job": lone_job, "idle": idle}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
def main(rows):
    """Measure the rows named, or all of them, and print a Markdown table."""
    click.echo("| Row | Measure | Result | Target |\n|---|---|---|---|")
    for row in rows or ROWS:
        with tempfile.TemporaryDirectory() as directory:
            for measure, result, target in ROWS[row](Path(directory)):
                click.echo(f"| {row} | {measure} | {result} | {target} |")


if __name__ == "__main__":
    main()
