"""Tables and JSON. Names come from users, so neither lets one move the cursor or break a line."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice

import click

from agentcron.entrypoints.config.escaping import printable

Row = Mapping[str, object]

# Widths are measured on this many rows, so that a long list can stream.
_MEASURED_ROWS = 1000


def print_result(result: Row | Iterable[Row], *, as_json: bool) -> None:
    if not isinstance(result, Mapping):
        (_print_array if as_json else _print_table)(result)
    elif as_json:
        click.echo(json.dumps(result))
    else:
        _print_aligned([name, _cell(value)] for name, value in result.items())


def _print_array(rows: Iterable[Row]) -> None:
    click.echo("[", nl=False)
    for number, row in enumerate(rows):
        click.echo((",\n " if number else "") + json.dumps(row), nl=False)
    click.echo("]")


def _print_table(rows: Iterable[Row]) -> None:
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        click.echo("There are none.", err=True)
        return
    cells = ([_cell(value) for value in row.values()] for row in chain([first], rows))
    _print_aligned(chain([[name.upper() for name in first]], cells))


def _print_aligned(lines: Iterable[Sequence[str]]) -> None:
    lines = iter(lines)
    measured = list(islice(lines, _MEASURED_ROWS))
    widths = [max(map(len, column)) for column in zip(*measured, strict=True)]
    for line in chain(measured, lines):
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "-"
    if isinstance(value, dict):
        return printable(json.dumps(value, ensure_ascii=False)) if value else "-"
    return "-" if value is None else printable(str(value))
