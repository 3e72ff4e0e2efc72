"""Turns what an operator says about a target into its recipe, with what this machine adds to it."""

import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from agentcron.adapters.notifier import is_known_service
from agentcron.core.base import json_text
from agentcron.core.base.errors import invalid, near_miss
from agentcron.core.jobs.caps import read_caps
from agentcron.core.targets.recipes import (
    AnswerRules,
    HttpTemplate,
    Recipe,
    check_url,
    checked_json,
)
from agentcron.core.wire.templates import Values, fill, fill_json, names_in, percent_encoded
from agentcron.entrypoints.config.preset_files import (
    CommandPreset,
    RequestPreset,
    load_preset,
    with_flags,
)
from agentcron.entrypoints.config.target_secrets import (
    secrets_in,
    secrets_in_url,
    secrets_in_variables,
)

# What most programs need to find their tools and their own settings. None holds a secret.
_USUAL_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSL_CERT_(FILE|DIR)"
)
_FIELDS_OF = {
    "command": ("cwd", "env"),
    "url": ("method", "headers", "body", "result", "token_env"),
    "webhook": (),
    "notify": (),
    "path": (),
}


class TargetFields(TypedDict, total=False):
    preset: str
    """A preset's name, or the path of a preset file."""
    model: str
    command: Sequence[str]
    """The program and its arguments or, with a preset, more flags for its program."""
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
    path: str
    """A file or a folder, for a job to watch."""
    max_tokens_per_day: int | None
    max_cost_usd_per_day: float | None


def build_recipe(environment: Mapping[str, str], **fields: Unpack[TargetFields]) -> Recipe:
    """The recipe for a `preset`, or for exactly one of the other ways in `_FIELDS_OF`."""
    _check_fields(fields)
    caps = read_caps(fields)
    fields.pop("max_tokens_per_day", None)
    fields.pop("max_cost_usd_per_day", None)
    return replace(_uncapped(fields, environment), caps=caps)


def _uncapped(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    if fields.get("preset"):
        return _from_preset(fields, environment)
    way = _way_of(fields)
    if way == "command":
        return _command(fields, environment)
    if way == "path":
        return _path(fields["path"], environment)
    if way == "url":
        return _request(fields, environment)
    if way == "webhook":
        url = fields["webhook"].strip()
        return Recipe(kind="webhook", url=url, secrets=secrets_in_url(url))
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


def _check_fields(fields: Mapping[str, Any]) -> None:
    for name in fields.keys() - TargetFields.__annotations__.keys():
        hint = near_miss(name, TargetFields.__annotations__)
        raise invalid(name, f"{name[:40]!r} is not a field of a target.{hint}")
    for name in ("command", "env"):
        if isinstance(fields.get(name), str):
            raise invalid(
                name, f"{name} is a list, with one item for each word. No shell splits it."
            )


def _way_of(fields: Mapping[str, Any]) -> str:
    ways = [way for way in _FIELDS_OF if fields.get(way)]
    if len(ways) != 1:
        raise invalid("target", f"Give a target exactly one of preset, {', '.join(_FIELDS_OF)}.")
    _refuse_others(fields, [ways[0], *_FIELDS_OF[ways[0]]], ways[0])
    return ways[0]


def _refuse_others(fields: Mapping[str, Any], useful: Sequence[str], what: str) -> None:
    for name, value in fields.items():
        if value and name not in useful:
            raise invalid(name, f"{name} has no use with {what}. Leave it out.")


def _from_preset(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    name, preset = str(fields["preset"]).strip(), load_preset(fields["preset"])
    if names_in(fields.get("model") or ""):
        raise invalid("model", "model is a name, and cannot hold a placeholder.")
    if preset.command:
        recipe = _preset_command(name, preset.command, fields, environment)
    else:
        assert preset.request
        recipe = _preset_request(name, preset.request, fields, environment)
    return replace(recipe, preset=name, answer=preset.answer)


def _preset_command(
    name: str, preset: CommandPreset, fields: TargetFields, environment: Mapping[str, str]
) -> Recipe:
    useful = ["preset", "command", "cwd", "env"]
    useful += ["model"] if preset.model_flags else []
    useful += ["token_env"] if preset.token_variable else []
    _refuse_others(fields, useful, f"the preset {name}, which runs {preset.argv[0]}")
    flags, model = list(map(str, fields.get("command") or ())), (fields.get("model") or "").strip()
    if flags[:1] == preset.argv[:1]:
        raise invalid("command", f"The preset runs {flags[0]} itself. Give only the flags to add.")
    if model:
        flags[:0] = [fill(flag, _only_model(model)) for flag in preset.model_flags]
    recipe = _command({**fields, "command": with_flags(preset.argv, flags)}, environment)
    if preset.resume_argv:
        resume_argv = with_flags(preset.resume_argv, flags)
        recipe.resume_argv = _command({**fields, "command": resume_argv}, environment).argv
    if token_env := fields.get("token_env"):
        token = variable(environment, token_env, "token_env").strip()
        recipe.env[preset.token_variable] = token
        recipe.secrets.append(token)
    return recipe


def _preset_request(
    name: str, preset: RequestPreset, fields: TargetFields, environment: Mapping[str, str]
) -> Recipe:
    first_body = _usual_body(preset.method) if preset.body is None else preset.body
    texts = [preset.path, first_body, preset.resume_body, *preset.headers.values()]
    takes_model = any("model" in names_in(text) for text in texts)
    useful = ["preset", "url", "headers", "token_env", *(["model"] if takes_model else [])]
    _refuse_others(fields, useful, f"the preset {name}, which sends a request")
    url = (fields.get("url") or preset.url).strip()
    model = (fields.get("model") or preset.model).strip()
    if not url:
        raise invalid("url", f"The preset {name} needs url, the address of the agent's server.")
    if takes_model and not model:
        raise invalid("model", f"The preset {name} needs model, the name of the model to ask.")
    check_url(url, "url")
    values, given = _only_model(model), dict(fields.get("headers") or {})
    tokens = []
    if token_env := fields.get("token_env"):
        tokens.append(token := variable(environment, token_env, "token_env").strip())
        header = preset.token_header or "Authorization"
        given[header] = token if preset.token_header else f"Bearer {token}"
    replaced = set(map(str.lower, given))
    own = {key: text for key, text in preset.headers.items() if key.lower() not in replaced}
    headers = {key: fill(text, values) for key, text in own.items()} | given
    url = fill(preset.endpoint(url), _only_model(percent_encoded(model)))

    def with_body(body: str) -> HttpTemplate:
        request = HttpTemplate(url=url, method=preset.method, headers=headers, body=body)
        if request.body_format == "json" and body:
            return replace(request, body=fill_json(checked_json(body), values))
        escaped = percent_encoded(model) if request.body_format == "form" else model
        return replace(request, body=fill(body, _only_model(escaped)))

    request = with_body(first_body)
    return Recipe(
        kind="request",
        request=request,
        resume_request=with_body(preset.resume_body) if preset.resume_body else None,
        poll=with_body(preset.poll_body) if preset.poll_body else None,
        secrets=[*secrets_in(request), *tokens],
    )


def _only_model(model: str) -> Values:
    """Values that fill in `{{model}}`, and leave the other placeholders for each run to fill."""
    return lambda name: model if name == "model" else f"{{{{{name}}}}}"


def _command(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    program, *arguments = map(str, fields["command"])
    cwd = Path(fields.get("cwd") or ".").expanduser().resolve()
    if not cwd.is_dir():
        raise invalid("cwd", f"{cwd} is not a folder.")
    passed = {name: variable(environment, name, "env") for name in fields.get("env") or ()}
    usual = {name: text for name, text in environment.items() if _USUAL_VARIABLES.fullmatch(name)}
    wanted = str(cwd / Path(program).expanduser()) if "/" in program else program
    found = shutil.which(wanted, path=environment.get("PATH"))
    if found is None and not names_in(program):
        advice = "No shell reads it: use sh -c for that." if " " in program else "Check PATH."
        raise invalid("command", f"{program} is not a program that can be run here. {advice}")
    # Not resolved: a link may be a virtual environment's, or point at a version that will go.
    argv = [str(Path(found).absolute()) if found else program, *arguments]
    secrets = secrets_in_variables(passed)
    return Recipe(kind="command", argv=argv, cwd=str(cwd), env=usual | passed, secrets=secrets)


def _path(text: str, environment: Mapping[str, str]) -> Recipe:
    if not (path := Path(text).expanduser().absolute()).exists():
        raise invalid("path", f"There is no file or folder at {path}.")
    command = [sys.executable, "-P", "-m", "agentcron.adapters.commands.show_path", str(path)]
    return _command({"command": command, "cwd": "/"}, environment)


def _request(fields: TargetFields, environment: Mapping[str, str]) -> Recipe:
    url, headers = fields["url"].strip(), dict(fields.get("headers") or {})
    if token_env := fields.get("token_env"):
        headers["Authorization"] = f"Bearer {variable(environment, token_env, 'token_env').strip()}"
    method, body = (fields.get("method") or "POST").strip().upper(), fields.get("body")
    if body is None:
        body = _usual_body(method)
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


def _usual_body(method: str) -> str:
    return "" if method in ("GET", "DELETE") else "{{prompt}}"
