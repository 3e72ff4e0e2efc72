"""TOML tables, as the API's schemas take them."""

from collections.abc import Mapping
from datetime import date, time
from typing import Any

from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.shapes.schemas.fields import Schema, load

Table = dict[str, Any]


def load_table(schema: Schema, table: Mapping[str, Any]) -> Table:
    return load(schema, with_dates_as_text(table))


def with_dates_as_text(value: object) -> Any:
    """Turn TOML's unquoted times back into the text that the API takes."""
    if isinstance(value, Mapping):
        return {name: with_dates_as_text(member) for name, member in value.items()}
    if isinstance(value, list):
        return [with_dates_as_text(member) for member in value]
    return value.isoformat() if isinstance(value, date | time) else value


def tables_in(value: object, name: str) -> list[Table]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise CannotApply(f"Start each entry with [[{name}]], in double brackets.")
    return value


def label(kind: str, name: object, number: int) -> str:
    return f"{kind} {name[:80]!r}" if isinstance(name, str) and name else f"{kind} number {number}"
