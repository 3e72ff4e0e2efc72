"""A crontab's lines, taken apart as Vixie cron and cronie take them.

python-crontab is not used. It is made for editing, so it takes a comment for a disabled job, and a
# in a command for a comment.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SETTING = re.compile(r"""(?P<quote>["']?)(?P<name>[^\s="']+)(?P=quote)\s*=\s*(?P<value>.*)""")
# A leading - only keeps the line out of the system's log.
_ENTRY = re.compile(r"-?(?P<times>@\S+|[\d*~]\S*(?:\s+\S+){4})\s+(?P<rest>.+)")
_OPTIONS = re.compile(r"(?:-[nqs]+\s+)*")


class Line(NamedTuple):
    number: int
    text: str
    comments: list[str]
    """Those directly above it."""
    variables: dict[str, str]
    """As the lines up to it have set them."""
    sets: str | None
    """The name of the variable that it sets, if it sets one."""


class Entry(NamedTuple):
    times: str
    user: str | None
    options: str
    """The letters of `-n`, `-q` and `-s`."""
    command: str
    stdin: str


class NotKept(Exception):
    """Its text says why a line cannot become a job."""


def read_lines(crontab: str) -> Iterator[Line]:
    """Every line that is neither empty nor a comment."""
    variables: dict[str, str] = {}
    comments: list[str] = []
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", crontab), start=1):
        text = raw.strip()
        if text.startswith("#"):
            comments.append(text[1:].strip())
            continue
        if setting := _SETTING.fullmatch(text):
            variables = {**variables, setting["name"]: _unquoted(setting["value"])}
        if text:
            yield Line(number, text, comments, variables, setting and setting["name"])
        comments = []


def split_entry(text: str, *, has_user: bool) -> Entry:
    if not (entry := _ENTRY.fullmatch(text)):
        raise NotKept("It is neither NAME=VALUE, nor five time fields and a command.")
    user, rest = None, entry["rest"]
    if re.match(r"[*?]", rest):
        raise NotKept("It has six time fields, and a crontab has five.")
    if has_user:
        user = rest.split()[0]
        rest = rest.removeprefix(user).lstrip()
    command = _OPTIONS.sub("", rest, count=1)
    options = "".join(filter(str.isalpha, rest.removesuffix(command)))
    command, *input_lines = _split_at_percents(command)
    if not command.strip():
        raise NotKept("It has no command.")
    stdin = "\n".join(input_lines)
    stdin += "\n" if stdin and not stdin.endswith("\n") else ""
    return Entry(entry["times"], user, options, command, stdin)


def _split_at_percents(text: str) -> list[str]:
    """A backslash keeps a % as it is, unless another backslash has kept that one."""
    parts = [""]
    for piece in re.findall(r"\\.|.", text):
        if piece == "%":
            parts.append("")
        else:
            parts[-1] += "%" if piece == r"\%" else piece
    return parts


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if is_quoted else value
