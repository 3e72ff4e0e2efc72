"""Reading a TOML file of agents, targets and jobs, checked by the service's own rules."""

import tomllib
from collections.abc import Mapping
from contextlib import chdir
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents.agent import Configuration
from agentcron.core.agents.schedules import check_key
from agentcron.core.agents.setup import parse_primary, tidied
from agentcron.core.agents.timing_fields import with_offset
from agentcron.core.base import json_text
from agentcron.core.base.errors import near_miss
from agentcron.core.jobs.endpoints import checked_auth_header, checked_auth_value
from agentcron.core.management.keyed import MAX_KEY_LENGTH
from agentcron.core.schedules.when import schedule_fields
from agentcron.core.targets.declared import check_name
from agentcron.core.targets.recipes import check_recipe
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.apply.declared import (
    DeclaredAgent,
    DeclaredSchedule,
    DeclaredWebhook,
    declared_schedule,
)
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.targets import FileTarget
from agentcron.entrypoints.client.inputs import OutgoingAuth
from agentcron.entrypoints.config.target_recipes import TargetFields, build_recipe
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.schemas.fields import Schema, Text, load
from agentcron.entrypoints.shapes.schemas.owned import PutJob

_DEFAULTS = Configuration(workspace=Workspace("personal", ""), name="")
_SECTIONS = ("delivery", "webhook", "schedules")
_NOT_TEXT: dict[str, Any] = {
    "body": Any,
    "command": list[str],
    "env": list[str],
    "grant": list[str],
    "headers": dict[str, str],
}


class _FileJob(PutJob):
    key = Text(MAX_KEY_LENGTH, required=True)


class _FromEnvironment(Schema):
    value_env = Text(200, required=True)


class Declared(NamedTuple):
    agents: list[DeclaredAgent]
    targets: list[FileTarget]
    jobs: dict[str, dict[str, Any]]
    """The fields of each, by its key."""


def read_file(path: Path, environment: Mapping[str, str], now_ms: int) -> Declared:
    document = _read_toml(path)
    for name in sorted(document.keys() - set(Declared._fields)):
        raise CannotApply(
            f"{name!r} is not accepted at the top of the file. Start each agent with [[agents]], "
            "and then write [agents.webhook] and [[agents.schedules]]. Start each target with "
            "[[targets]], and each job with [[jobs]]."
        )
    agents, targets, jobs = (_tables(document.get(name, []), name) for name in Declared._fields)
    if not (agents or targets or jobs):
        raise CannotApply(
            "It declares no agent, target or job. Start one with [[agents]], [[targets]] or "
            "[[jobs]]."
        )
    return Declared(
        _agents(agents, environment, now_ms),
        _targets(targets, environment, path.parent),
        _jobs(jobs),
    )


def _agents(
    tables: list[dict[str, Any]], environment: Mapping[str, str], now_ms: int
) -> list[DeclaredAgent]:
    agents: dict[str, DeclaredAgent] = {}
    for number, table in enumerate(tables, start=1):
        with about(_label("agent", table.get("name"), number)):
            agent = _agent(table, environment, now_ms)
            if agents.setdefault(agent.name, agent) is not agent:
                raise CannotApply("It is declared twice. Merge the two, or rename one.")
    return list(agents.values())


def _targets(
    tables: list[dict[str, Any]], environment: Mapping[str, str], folder: Path
) -> list[FileTarget]:
    targets: dict[str, FileTarget] = {}
    for number, table in enumerate(tables, start=1):
        with about(_label("target", table.get("name"), number)):
            fields: Any = _with_dates_as_text(table)
            check_name(name := fields.pop("name", ""))
            if name in targets:
                raise CannotApply("It is declared twice. Merge the two, or rename one.")
            _check_types(fields)
            members = fields.pop("grant", [])
            with chdir(folder):  # So that its paths mean the same wherever it is applied from.
                check_recipe(recipe := build_recipe(environment, **fields))
            targets[name] = FileTarget(name, recipe, members)
    return list(targets.values())


def _check_types(fields: dict[str, Any]) -> None:
    for name in fields.keys() & {"grant", *TargetFields.__annotations__}:
        try:
            msgspec.convert(fields[name], _NOT_TEXT.get(name, str))
        except msgspec.ValidationError as problem:
            raise CannotApply(f"{name}: {problem}.") from None


def _jobs(tables: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    jobs: dict[str, dict[str, Any]] = {}
    for number, table in enumerate(tables, start=1):
        with about(_label("job", table.get("key"), number)):
            if isinstance(table.get("schedule"), str):
                table["schedule"] = schedule_fields(table["schedule"])
            fields = _load(_FileJob(), table)
            json_text.check(fields)
            if jobs.setdefault(fields.pop("key").strip(), fields) is not fields:
                raise CannotApply("It is declared twice. Give each its own key.")
    return jobs


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as problem:
        raise CannotApply(f"It cannot be read: {problem.strerror}.") from None
    except UnicodeDecodeError:
        raise CannotApply("It is not UTF-8. Save it again with that encoding.") from None
    except (ValueError, RecursionError) as problem:
        raise CannotApply(f"It is not valid TOML: {problem}.") from None
    return document


def _agent(table: dict[str, Any], environment: Mapping[str, str], now_ms: int) -> DeclaredAgent:
    for name in sorted(table.keys() - {*_SECTIONS, *schemas.CreateAgent().fields}):
        if hint := near_miss(name, [*_SECTIONS, *schemas.CreateAgent().fields]):
            raise CannotApply(f"{name!r} is not accepted here.{hint}")
    if isinstance(table.get("schedule"), list | dict):
        raise CannotApply("Start each named schedule with [[agents.schedules]], in the plural.")
    given = tidied(_load(schemas.CreateAgent(), {n: table[n] for n in table if n not in _SECTIONS}))
    parse_primary(given.get("schedule"), now_ms)
    names = [name for name in schemas.ConfigurationInput().fields if name != "name"]
    with about("webhook"):
        webhook = _webhook(table["webhook"], environment) if "webhook" in table else None
    if table.get("delivery", "webhook") not in ("webhook", "inbox"):
        raise CannotApply('delivery must be "webhook" or "inbox".')
    if (inbox := table.get("delivery") == "inbox") and webhook:
        raise CannotApply('With delivery = "inbox", [agents.webhook] has no use. Take one out.')
    return DeclaredAgent(
        name=given["name"],
        team_id=given["team_id"].lower() if "team_id" in given else None,
        is_active=given.get("is_active", _DEFAULTS.is_active),
        settings={name: getattr(_DEFAULTS, name) for name in names}
        | {"charter": ""}
        | {name: given[name] for name in names if name in given},
        left_out=set(names) - given.keys(),
        inbox=inbox,
        webhook=webhook,
        schedules=_schedules(_tables(table.get("schedules", []), "agents.schedules"), now_ms),
    )


def _schedules(tables: list[dict[str, Any]], now_ms: int) -> list[DeclaredSchedule]:
    schedules: dict[str, DeclaredSchedule] = {}
    for number, table in enumerate(tables, start=1):
        with about(_label("schedule", table.get("schedule_key"), number)):
            given = _load(schemas.CreateSchedule(), table)
            check_key(key := given["schedule_key"])
            if key in schedules:
                raise CannotApply("It is declared twice. Give each its own schedule_key.")
            schedules[key] = declared_schedule(key, with_offset(given), now_ms)
    return list(schedules.values())


def _webhook(table: object, environment: Mapping[str, str]) -> DeclaredWebhook:
    if not isinstance(table, dict):
        raise CannotApply('Write it as [agents.webhook], with url = "https://…" below that.')
    if "outgoing_auth" in table:
        table = table | {"outgoing_auth": _with_value(table["outgoing_auth"], environment)}
    given = _load(schemas.WebhookInput(), table)
    auth: OutgoingAuth | None = None
    if pair := given.get("outgoing_auth"):
        auth = {
            "header": checked_auth_header(pair["header"]),
            "value": checked_auth_value(pair["value"]),
        }
    return DeclaredWebhook(parse_url(given["url"]).origin, given["url"], auth)


def _with_value(auth: object, environment: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(auth, dict) or ("value" in auth) == ("value_env" in auth):
        raise CannotApply(
            'Write outgoing_auth = { header = "Authorization", value_env = "VARIABLE" }, or give '
            "value in place of value_env."
        )
    if "value" in auth:
        return auth
    variable = load(_FromEnvironment(), {"value_env": auth["value_env"]})["value_env"]
    if not environment.get(variable):
        # A secret pasted in place of the name must not reach the terminal.
        is_name = variable.isidentifier() and variable.isupper()
        shown = variable if is_name else "that value_env names"
        raise CannotApply(f"The environment variable {shown} is not set. Export it first.")
    others = {name: value for name, value in auth.items() if name != "value_env"}
    return {**others, "value": environment[variable]}


def _load(schema: Schema, table: Mapping[str, Any]) -> dict[str, Any]:
    return load(schema, _with_dates_as_text(table))


def _with_dates_as_text(value: object) -> object:
    """Turn TOML's unquoted times back into the text that the API takes."""
    if isinstance(value, Mapping):
        return {name: _with_dates_as_text(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_with_dates_as_text(member) for member in value]
    return value.isoformat() if isinstance(value, date | time) else value


def _tables(value: object, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise CannotApply(f"Start each entry with [[{name}]], in double brackets.")
    return value


def _label(kind: str, name: object, number: int) -> str:
    return f"{kind} {name[:80]!r}" if isinstance(name, str) and name else f"{kind} number {number}"
