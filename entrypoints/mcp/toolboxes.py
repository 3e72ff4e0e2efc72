"""The tools that one HTTP connection gets, by its key and the query of its URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from marshmallow import fields

from agentcron.core.access.authority import Scope, authenticate
from agentcron.core.access.job_owners import job_owner
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.management.model_jobs import DEFAULT_MAX_WAKEUPS_PER_DAY, Reach
from agentcron.core.schedules.zones import canonical_zone
from agentcron.core.stats.health import scheduler_state
from agentcron.core.stats.heartbeat import last_heartbeat
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import check_name, shared_targets, usable_target
from agentcron.entrypoints.config.machine import machine_zone_name
from agentcron.entrypoints.mcp import cancelling
from agentcron.entrypoints.mcp.arguments import as_meant
from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.mcp.protocol import Json, Toolbox, no_such_tool, tool_result
from agentcron.entrypoints.mcp.target_tools import INSTRUCTIONS, TARGET_TOOLS, Asked
from agentcron.entrypoints.operations.failures import failure_answer
from agentcron.entrypoints.operations.operation import Answer, Incoming
from agentcron.entrypoints.shapes.schemas.fields import Choice, Digits, Schema, Text, load

_ROUTE_TOOLS = JOB_TOOLS | AGENT_TOOLS
_NO_WORKER = "No worker is running, so nothing will fire. Tell the user."


class _Query(Schema):
    to = fields.Raw()
    max_wakeups_per_day = Digits(range(1, 10**6 + 1), load_default=DEFAULT_MAX_WAKEUPS_PER_DAY)
    timezone = Text(64)
    tools = Choice(["all"])


@dataclass
class TargetToolbox:
    """The small set."""

    connection: Incoming
    raw_query: Mapping[str, Any]

    def instructions(self) -> str:
        return INSTRUCTIONS

    def definitions(self) -> list[Json]:
        def kinds(tx: Transaction) -> dict[str, str]:
            reach = self._reach(tx, "agents:read")
            return {it: usable_target(tx, it, reach.member_id, "to").kind for it in reach.targets}

        by_name = self.connection.engine.transact(kinds)
        return [tool.definition(by_name) for tool in TARGET_TOOLS.values()]

    def call(self, name: str, arguments: Json, request_id: object) -> Json:
        if (tool := TARGET_TOOLS.get(name)) is None:
            raise no_such_tool(name, TARGET_TOOLS)

        def handle(tx: Transaction) -> Json:
            reach = self._reach(tx, "agents:read" if tool.effect == "reads" else "agents:manage")
            given = as_meant(_without_blanks(arguments), tool.arguments.load_fields)
            return tool.handle(tx, Asked(reach, self._zone, load(tool.arguments, given)))

        engine = self.connection.engine
        try:
            body = engine.transact(handle)
            state = engine.transact(lambda tx: scheduler_state(tx, last_heartbeat(tx)))
        except Exception as error:
            return tool_result(failure_answer(error))
        return tool_result(Answer(200, body), None if state == "ok" else _NO_WORKER)

    def cancel(self, request_id: object) -> None:
        """None of these tools waits."""

    def _reach(self, tx: Transaction, scope: Scope) -> Reach:
        member_id = job_owner(tx, self.connection.api_key, scope).holder.id
        names = self._named_targets or [it.name for it in shared_targets(tx, member_id)]
        if not names:
            raise Refusal("forbidden", "No target is granted to this key's member.")
        self._zone  # noqa: B018  A mistyped one is refused when the client connects.
        return Reach(member_id, names, self._query["max_wakeups_per_day"])

    @cached_property
    def _query(self) -> dict[str, Any]:
        return load(_Query(), dict(self.raw_query))

    @cached_property
    def _named_targets(self) -> list[str]:
        given = self._query.get("to", [])
        texts = given if isinstance(given, list) else [given]
        names = [name.strip() for text in texts for name in text.split(",")]
        for name in names:
            check_name(name)
        return list(dict.fromkeys(names))

    @cached_property
    def _zone(self) -> str:
        if (zone := self._query.get("timezone") or machine_zone_name()) is None:
            raise invalid("timezone", "The service's zone has no name. Put timezone in the URL.")
        return canonical_zone(zone, "timezone")


@dataclass
class RouteToolbox:
    """A tool for each route."""

    connection: Incoming

    def instructions(self) -> str:
        return (
            "Wakes a webhook on a schedule. Call create_job, then claim_credentials or "
            "verify_challenge, and store what they return. With no URL, give create_job "
            "delivery: inbox, then call take_trigger and complete_run. Pass a job's token to each "
            "tool that takes one, unless it is sent as a Bearer header. To check "
            f"signatures, read {self.connection.engine.deployment.link('/llms.txt')}"
        )

    def definitions(self) -> list[Json]:
        if api_key := self.connection.api_key:
            self.connection.engine.transact(lambda tx: authenticate(tx, api_key))
        return [tool.definition for tool in (_ROUTE_TOOLS if api_key else JOB_TOOLS).values()]

    def call(self, name: str, arguments: Json, request_id: object) -> Json:
        if name not in _ROUTE_TOOLS:
            raise no_such_tool(name, _ROUTE_TOOLS)
        return tool_result(_ROUTE_TOOLS[name].answer(self.connection, arguments, request_id))

    def cancel(self, request_id: object) -> None:
        cancelling.cancel(self.connection, request_id)


@dataclass
class KeyToolbox:
    """Lists the small set if the key has a target. A program that calls the others keeps them."""

    small: TargetToolbox
    routes: RouteToolbox

    def instructions(self) -> str:
        return self._listed().instructions()

    def definitions(self) -> list[Json]:
        return self._listed().definitions()

    def call(self, name: str, arguments: Json, request_id: object) -> Json:
        toolbox = self.routes if name in _ROUTE_TOOLS else self._listed()
        return toolbox.call(name, arguments, request_id)

    def cancel(self, request_id: object) -> None:
        self.routes.cancel(request_id)

    def _listed(self) -> Toolbox:
        connection = self.small.connection

        def has_targets(tx: Transaction) -> bool:
            member_id = job_owner(tx, connection.api_key, "agents:read").holder.id
            return bool(shared_targets(tx, member_id))

        try:
            return self.small if connection.engine.transact(has_targets) else self.routes
        except Refusal:
            return self.routes


def toolbox_for(connection: Incoming, query: Mapping[str, Any]) -> Toolbox:
    if "to" in query:
        return TargetToolbox(connection, query)
    if connection.api_key is None or query.get("tools") == "all":
        return RouteToolbox(connection)
    return KeyToolbox(TargetToolbox(connection, query), RouteToolbox(connection))


def _without_blanks(arguments: Json) -> Json:
    """Some models fill all that they do not use with "", so only a lone blank empties one."""
    given = {name: it for name, it in arguments.items() if it is not None and str(it).strip()}
    blanks = [(name, it) for name, it in arguments.items() if name not in given]
    return (
        given | dict(blanks)
        if blanks in ([("then", "")], [("watch", "")], [("select", "")])
        else given
    )
