"""Turns what an operator says about a target into its recipe, with what this machine adds to it."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack
from urllib.parse import parse_qsl, urlsplit

import msgspec

from agentcron.adapters.notifier import is_known_service
from agentcron.core.base import json_text
from agentcron.core.base.errors import invalid, near_miss
from agentcron.core.targets.recipes import AnswerRules, HttpTemplate, Recipe
from agentcron.core.wire.templates import names_in

# What most programs need to find their tools and their own settings. None holds a secret.
_USUAL_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSL_CERT_(FILE|DIR)"
)
_NAMES_A_SECRET = re.compile(r"auth|token|key|secret|passw|cookie|sig", re.IGNORECASE)
_FIELDS_OF = {
    "command": ("cwd", "env"),
    "url": ("method", "headers", "body", "result", "token_env"),
    "webhook": (),
    "notify": (),
}


class TargetFields(TypedDict, total=False):
    command: Sequence[str]
    cwd: str
    env: Sequence[str]
    """The names of the variables to pass on, with the values that they have now."""
    url: str
    method: str
    headers: Mapping[str, str]
    body: str | Mapping[str, Any] | Sequence[Any]
    result: str
    token_env: str
    """The variable that holds the Bearer token."""
    webhook: str
    notify: str


def build_recipe(environment: Mapping[str, str], **fields: Unpack[TargetFields]) -> Recipe:
    """The recipe for exactly one of `command`, `url`, `webhook` and `notify`."""
    way = _way_of(fields)
    if way == "command":
        return _command(fields, environment)
    if way == "url":
        return _request(fields, environment)
    if way == "webhook":
        return Recipe(kind="webhook", url=fields["webhook"].strip())
    if not is_known_service(url := fields["notify"].strip()):
        raise invalid(
            "notify", "notify is no URL that Apprise knows, such as ntfys://ntfy.sh/topic."
        )
    return Recipe(kind="notify", url=url)


def variable(environment: Mapping[str, str], name: str, field: str) -> str:
    """The value of a variable that a target is to keep."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise invalid(field, f"{field} takes the name of a variable, and not its value.")
    if name.upper().startswith("AGENTCRON_") and name not in ("AGENTCRON_URL", "AGENTCRON_API_KEY"):
        raise invalid(field, f"{name} is the service's own, and no target may have it.")
    if not environment.get(name, "").strip():
        # A token that was pasted in place of a name must not be quoted.
        shown = name if name.isupper() and len(name) < 40 else "That variable"
        raise invalid(field, f"{shown} is not set here. Export it, and add the target again.")
    return environment[name]


def _way_of(fields: Mapping[str, Any]) -> str:
    for name in fields.keys() - TargetFields.__annotations__.keys():
        hint = near_miss(name, TargetFields.__annotations__)
        raise invalid(name, f"{name[:40]!r} is not a field of a target.{hint}")
    ways = [way for way in _FIELDS_OF if fields.get(way)]
    if len(ways) != 1:
        raise invalid("target", f"Give a target exactly one of {', '.join(_FIELDS_OF)}.")
    for name, value in fields.items():
        if value and name not in (ways[0], *_FIELDS_OF[ways[0]]):
            raise invalid(name, f"{name} has no use with {ways[0]}. Leave it out.")
    return ways[0]


def _command(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    for name in ("command", "env"):
        if isinstance(fields.get(name), str):
            raise invalid(
                name, f"{name} is a list, with one item for each word. No shell splits it."
            )
    program, *arguments = map(str, fields["command"])
    cwd = Path(fields.get("cwd") or ".").expanduser().resolve()
    if not cwd.is_dir():
        raise invalid("cwd", f"{cwd} is not a folder.")
    passed = {name: variable(environment, name, "env") for name in fields.get("env") or ()}
    usual = {name: text for name, text in environment.items() if _USUAL_VARIABLES.fullmatch(name)}
    wanted = str(cwd / Path(program).expanduser()) if "/" in program else program
    found = shutil.which(wanted, path=environment.get("PATH"))
    if found is None and not names_in(program):
        raise invalid("command", f"{program} is not a program that can be run here. Check PATH.")
    # Not resolved: a link may be a virtual environment's, or point at a version that will go.
    argv = [str(Path(found).absolute()) if found else program, *arguments]
    secrets = [text.strip() for name, text in passed.items() if _NAMES_A_SECRET.search(name)]
    return Recipe(kind="command", argv=argv, cwd=str(cwd), env=usual | passed, secrets=secrets)


def _request(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    url, headers = fields["url"].strip(), dict(fields.get("headers") or {})
    if token_env := fields.get("token_env"):
        headers["Authorization"] = f"Bearer {variable(environment, token_env, 'token_env').strip()}"
    method, body = (fields.get("method") or "POST").strip().upper(), fields.get("body")
    if body is None:
        body = "" if method in ("GET", "DELETE") else "{{prompt}}"
    try:
        request = msgspec.convert(
            {
                "url": url,
                "method": method,
                "headers": headers,
                "body": body if isinstance(body, str) else json_text.compact(body),
            },
            HttpTemplate,
        )
    except msgspec.ValidationError as error:
        raise invalid("url", f"The request cannot be used: {error}.") from None
    result = fields.get("result")
    answer = AnswerRules(format="json", text=result) if result else AnswerRules()
    return Recipe(kind="request", request=request, answer=answer, secrets=secrets_in(request))


def secrets_in(request: HttpTemplate) -> list[str]:
    """The values of the headers and query parameters whose names say that they are secret."""
    pairs = [*request.headers.items(), *parse_qsl(urlsplit(request.url).query)]
    texts = [text for name, text in pairs if _NAMES_A_SECRET.search(name) and not names_in(text)]
    # Without its scheme, as in "Bearer abc", since an error may quote the token alone.
    return [text.split()[-1] for text in texts if text.strip()]
