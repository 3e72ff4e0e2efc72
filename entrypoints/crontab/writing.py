"""The converted lines as TOML, with what there is to say about each in comments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap
from typing import Any

import tomli_w

from agentcron.entrypoints.crontab.converting import Section

_HEADING = (
    "Made from a crontab by `agentcron import-crontab`. After `agentcron apply`, take these lines "
    "out of the crontab, or both will run them.",
    "Each job ends with the settings that are nearest to cron's ways. Without them, a missed run "
    "is made up, runs do not overlap, and a run may take 30 minutes.",
)
_WIDTH = 98


def as_toml(sections: Iterable[Section]) -> str:
    blocks = [_comments(_wrapped(_HEADING)), *("".join(_parts(it)) for it in sections)]
    return "\n".join(filter(None, blocks))


def _parts(section: Section) -> Iterator[str]:
    line, label = section.line, f"Line {section.line.number}"
    if section.why_not_kept:
        yield _comments(_wrapped([f"{label} is NOT KEPT. {section.why_not_kept}"]))
        # A mistyped variable may hold a secret.
        yield "" if re.match(r"[A-Za-z_].*=", line.text) else _comments([line.text])
    elif section.job:
        yield _comments(line.comments)
    said = [*section.remarks, *section.warnings]
    yield _comments(_wrapped([f"{label}: {said[0]}", *said[1:]] if said else []))
    tables = [_table("targets", target) for target in section.targets]
    yield "\n".join(tables + ([_table("jobs", section.job)] if section.job else []))


def _table(name: str, fields: Mapping[str, Any]) -> str:
    text = f"[[{name}]]\n"
    for key, value in fields.items():
        if isinstance(value, dict):
            text += "".join(f"{key}.{tomli_w.dumps({it: value[it]})}" for it in value)
        else:
            text += tomli_w.dumps({key: value})
    return text


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [line for text in paragraphs for line in wrap(text, _WIDTH, break_on_hyphens=False)]


def _comments(lines: Iterable[str]) -> str:
    """TOML allows no control character in a comment."""
    shown = ("".join(char if char.isprintable() else " " for char in line) for line in lines)
    return "".join(f"# {line}".rstrip() + "\n" for line in shown)
