"""Reads a preset: a TOML file that says how one kind of agent is woken, and what it answers."""

import os
import re
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from agentcron.core.base.errors import invalid, near_miss
from agentcron.core.ports.transport import Method
from agentcron.core.targets.recipes import AnswerRules, Strict

_SHIPPED = Path(__file__).with_name("presets")
_FLAGS = "{{flags}}"


class CommandPreset(Strict, kw_only=True):
    argv: list[str]
    resume_argv: list[str] = msgspec.field(default_factory=list)
    model_flags: list[str] = msgspec.field(default_factory=list)
    token_variable: str = ""
    """The variable in which the program expects its token."""


class RequestPreset(Strict, kw_only=True):
    url: str = ""
    """For an operator who gives none."""
    base_path: str = ""
    """Goes before `path` if the URL is only an origin."""
    path: str = ""
    pasted_ending: str = ""
    """A regular expression for an ending to drop from the URL's path. The default is `path`."""
    method: Method = "POST"
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    token_header: str = ""
    """Takes the bare token, in place of `Authorization: Bearer`."""
    model: str = ""
    body: str | None = None
    resume_body: str = ""
    poll_body: str = ""

    def __post_init__(self) -> None:
        try:
            re.compile(f"({self.pasted_ending})$")
        except re.error as problem:
            raise ValueError(f"pasted_ending is no regular expression: {problem}") from None
        if any(path and not path.startswith("/") for path in (self.base_path, self.path)):
            raise ValueError("path and base_path start with /")

    def endpoint(self, url: str) -> str:
        """The URL to call, whether this one is the origin, the base or the whole endpoint."""
        parts = urlsplit(url)
        ending = self.pasted_ending or re.escape(self.path)
        base = re.sub(f"({ending})/*$", "", parts.path) if ending else parts.path
        if self.path:
            is_origin = not parts.path.strip("/")
            base = self.base_path if is_origin else base.rstrip("/")
        return parts._replace(path=base + self.path, fragment="").geturl()


class Preset(Strict, kw_only=True):
    command: CommandPreset | None = None
    request: RequestPreset | None = None
    answer: AnswerRules = msgspec.field(default_factory=AnswerRules)

    def __post_init__(self) -> None:
        if (self.command is None) == (self.request is None):
            raise ValueError("It needs either a [command] or a [request]")
        if self.command and self.command.argv[:1] in ([], [_FLAGS]):
            raise ValueError("argv starts with the program")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_preset(name_or_path: str | os.PathLike[str]) -> Preset:
    """The preset that comes with agentcron under this name, or else the one in this file."""
    name, names = str(name_or_path).strip(), preset_names()
    path = _SHIPPED / f"{name}.toml" if name in names else Path(os.path.expanduser(name))  # noqa: PTH111
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Preset)
    except FileNotFoundError:
        hint = near_miss(name, names) or f" The presets are {', '.join(names)}."
        raise invalid("preset", f"No preset or file is named {name[:200]!r}.{hint}") from None
    except OSError as problem:
        why = f"cannot be read: {problem.strerror}"
    except UnicodeDecodeError:
        why = "is not UTF-8. Save it again with that encoding"
    except msgspec.ValidationError as problem:
        why = f"is not a preset: {problem}"
    except (ValueError, RecursionError) as problem:
        why = f"is not valid TOML: {problem}"
    raise invalid("preset", f"{name[:200]} {why}.")


def with_flags(argv: list[str], flags: list[str]) -> list[str]:
    """The arguments with the operator's flags in the place of `{{flags}}`, or else at the end."""
    place = argv.index(_FLAGS) if _FLAGS in argv else len(argv)
    return [*argv[:place], *flags, *argv[place + 1 :]]
