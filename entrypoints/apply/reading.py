"""Reading a TOML file of agents, targets and jobs, checked by the service's own rules."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents.agent import Configuration
from agentcron.core.agents.schedules import check_key
from agentcron.core.agents.setup import parse_primary, tidied
from agentcron.core.agents.timing_fields import with_offset
from agentcron.core.base import json_text
from agentcron.core.base.errors import near_miss
from agentcron.core.jobs.endpoints import checked_auth_header, checked_auth_value
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.apply.declared import (
    DeclaredAgent,
    DeclaredSchedule,
    DeclaredWebhook,
    declared_schedule,
)
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.jobs import FileJob
from agentcron.entrypoints.apply.reading_jobs import check_caps, read_jobs, read_targets
from agentcron.entrypoints.apply.tables import label, load_table, tables_in
from agentcron.entrypoints.apply.targets import FileTarget
from agentcron.entrypoints.client.inputs import OutgoingAuth
from agentcron.entrypoints.config.escaping import printable
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.schemas.fields import Schema, Text, load

_DEFAULTS = Configuration(workspace=Workspace("personal", ""), name="")
_SECTIONS = ("delivery", "webhook", "schedules")
_KINDS = ("agents", "targets", "jobs")


class _FromEnvironment(Schema):
    value_env = Text(200, required=True)


class _Identity(Schema):
    id = Text(200)


class Declared(NamedTuple):
    agents: list[DeclaredAgent]
    targets: list[FileTarget]
    jobs: dict[str, FileJob]
    id: str | None
    """What the file calls itself, in place of its `path`."""
    path: str


def read_file(path: Path, environment: Mapping[str, str], now_ms: int) -> Declared:
    document = _read_toml(path)
    for name in sorted(document.keys() - {*_KINDS, "id"}):
        raise CannotApply(
            f"{name!r} is not accepted at the top of the file. Start each agent with [[agents]], "
            "and then write [agents.webhook] and [[agents.schedules]]. Start each target with "
            "[[targets]], and each job with [[jobs]]."
        )
    agents, targets, jobs = (tables_in(document.get(name, []), name) for name in _KINDS)
    # An empty file is more often a failed redirect than a wish to prune everything.
    if not (agents or document.keys() & {"targets", "jobs"}):
        raise CannotApply(
            "It declares no agent, target or job. Start one with [[agents]], [[targets]] or "
            "[[jobs]]. To prune all its jobs and targets, write: jobs = []"
        )
    identity = load_table(_Identity(), {"id": document["id"]} if "id" in document else {})
    declared = Declared(
        _agents(agents, environment, now_ms),
        read_targets(targets, environment, path.parent),
        read_jobs(jobs, environment, path.parent),
        identity.get("id"),
        printable(str(path.parent.resolve() / path.name)),
    )
    check_caps(declared.jobs, declared.targets)
    return declared


def _agents(
    tables: list[dict[str, Any]], environment: Mapping[str, str], now_ms: int
) -> list[DeclaredAgent]:
    agents: dict[str, DeclaredAgent] = {}
    for number, table in enumerate(tables, start=1):
        with about(label("agent", table.get("name"), number)):
            agent = _agent(table, environment, now_ms)
            if agents.setdefault(agent.name, agent) is not agent:
                raise CannotApply("It is declared twice. Merge the two, or rename one.")
    return list(agents.values())


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=_number)
    except OSError as problem:
        raise CannotApply(f"It cannot be read: {problem.strerror}.") from None
    except UnicodeDecodeError:
        raise CannotApply("It is not UTF-8. Save it again with that encoding.") from None
    except (ValueError, RecursionError) as problem:
        raise CannotApply(f"It is not valid TOML: {problem}.") from None
    return document


def _number(text: str) -> float:
    """A TOML float, with its digits, in JSON's spelling."""
    return json_text.number(text.replace("_", "").removeprefix("+"))


def _agent(table: dict[str, Any], environment: Mapping[str, str], now_ms: int) -> DeclaredAgent:
    for name in sorted(table.keys() - {*_SECTIONS, *schemas.CreateAgent().fields}):
        if hint := near_miss(name, [*_SECTIONS, *schemas.CreateAgent().fields]):
            raise CannotApply(f"{name!r} is not accepted here.{hint}")
    if isinstance(table.get("schedule"), list | dict):
        raise CannotApply("Start each named schedule with [[agents.schedules]], in the plural.")
    given = tidied(
        load_table(schemas.CreateAgent(), {n: table[n] for n in table if n not in _SECTIONS})
    )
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
        schedules=_schedules(tables_in(table.get("schedules", []), "agents.schedules"), now_ms),
    )


def _schedules(tables: list[dict[str, Any]], now_ms: int) -> list[DeclaredSchedule]:
    schedules: dict[str, DeclaredSchedule] = {}
    for number, table in enumerate(tables, start=1):
        with about(label("schedule", table.get("schedule_key"), number)):
            given = load_table(schemas.CreateSchedule(), table)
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
    given = load_table(schemas.WebhookInput(), table)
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
