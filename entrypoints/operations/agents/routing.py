"""What every route of the Agents API goes through, in this order:

the key (401), its scope (403), the resource (404), the headers (400, 428), a replay, the gate
(503), If-Match (412), and only then the body and the use case.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal

from agentcron.core.access.authority import Caller, Scope, authenticate
from agentcron.core.agents import revisions
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import no_such_agent
from agentcron.core.agents.directory import reachable_agent
from agentcron.core.agents.schedules import find_schedule, no_such_schedule
from agentcron.core.base import etags
from agentcron.core.base.errors import invalid
from agentcron.core.integrations.available import find_offered
from agentcron.core.integrations.integration import Integration
from agentcron.core.integrations.native import Native
from agentcron.core.jobs.job import Job
from agentcron.core.storage import ledger
from agentcron.core.storage.ledger import Outcome
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.operation import Answer, Call, Routes, answer_with

PREFIX = "/api/v1"
# Room for a full charter in any script.
BODY_LIMIT_BYTES = 512 * 1024


class Subject:
    """Who is calling, and about what. A handler that creates something sets it here."""

    caller: Caller
    agent: Agent
    schedule: Job
    integration: Integration | Native


Strictness = Literal["plain", "keyed", "conditional"]
"""A keyed write needs an Idempotency-Key and the gate. A conditional one needs If-Match too."""

AgentHandler = Callable[[Transaction, Call, Subject], Any]


@dataclass(frozen=True)
class Rules:
    strictness: Strictness | Callable[[Transaction, Call, Subject], Strictness] = "plain"
    etag: Callable[[Transaction, Subject], str] | None = None
    scope: Scope | None = None
    """By default, agents:read for a GET and agents:manage for the rest."""
    open_to_services: bool = False
    recheck: Callable[[Transaction, Call, Subject, Any], None] | None = None
    """Given the body to be replayed, refuses it if it shows what the key no longer reaches."""


class AgentRoutes(Routes):
    def keyed(
        self, operation_id: str, route: str, rules: Rules | None = None, **details: Any
    ) -> Callable[[AgentHandler], AgentHandler]:
        """Register a handler that needs an API key. `route` leaves out the prefix."""
        method, path = route.split()
        rules = rules or Rules()
        defaults = {
            "body_limit_bytes": BODY_LIMIT_BYTES,
            "metered": True,
            "headers": _headers(method, rules),
        }

        def register(handle: AgentHandler) -> AgentHandler:
            @wraps(handle)
            def serve(tx: Transaction, call: Call) -> Answer:
                return _serve(tx, call, rules, handle)

            described = defaults | details
            self.add(operation_id, f"{method} {PREFIX}{path}", "api_key", **described)(serve)
            return handle

        return register


def _headers(method: str, rules: Rules) -> dict[str, bool]:
    if method == "GET":
        return {}
    headers = {"Idempotency-Key": rules.strictness in ("keyed", "conditional")}
    return {**headers, "If-Match": True} if rules.strictness == "conditional" else headers


def _serve(tx: Transaction, call: Call, rules: Rules, handle: AgentHandler) -> Answer:
    method = call.operation.method
    subject = _authorized_subject(tx, call, rules)

    def act() -> Outcome:
        body = handle(tx, call, subject)
        etag = rules.etag(tx, subject) if rules.etag and body is not None else None
        return Outcome(call.operation.status, body, etag)

    # What is deleted can be asked for only by a replay of its deletion.
    if method != "DELETE":
        _refuse_deleted(subject)
    if method == "GET":
        return answer_with(act())

    strictness = rules.strictness
    strictness = strictness(tx, call, subject) if callable(strictness) else strictness
    if_match = call.header("If-Match")
    if strictness == "conditional":
        etags.require_condition(if_match)
    elif if_match is not None:
        raise invalid("If-Match", "This route takes no If-Match. Leave it out.")
    if strictness != "plain":
        ledger.require_key(call.header("Idempotency-Key") or None)

    def write() -> Outcome:
        _refuse_deleted(subject)
        if strictness != "plain":
            revisions.require_configuration_gate(tx)
        if strictness == "conditional" and rules.etag:
            etags.check_condition(if_match, rules.etag(tx, subject))
        call.body  # noqa: B018  Validates it, even for a handler that reads none.
        if "dry_run" in call.raw_query:
            call.query  # noqa: B018  A route that has no dry run must not go ahead for real.
        return act()

    answer = call.once(tx, subject.caller.ledger_namespace, write)
    if rules.recheck and "Idempotent-Replayed" in answer.headers:
        rules.recheck(tx, call, subject, answer.body)
        _refuse_deleted(subject)
    return answer


def _authorized_subject(tx: Transaction, call: Call, rules: Rules) -> Subject:
    subject = Subject()
    subject.caller = authenticate(tx, call.api_key)
    usual_scope: Scope = "agents:read" if call.operation.method == "GET" else "agents:manage"
    subject.caller.require(rules.scope or usual_scope, open_to_services=rules.open_to_services)
    if "id" in call.path:
        subject.agent = reachable_agent(tx, subject.caller, call.path["id"])
    if "schedule_id" in call.path:
        schedule_id = call.path["schedule_id"]
        subject.schedule = find_schedule(tx, subject.agent, schedule_id, even_deleted=True)
    if "integration_id" in call.path:
        kind, integration_id = call.query.get("kind"), call.path["integration_id"]
        subject.integration = find_offered(tx, subject.agent, kind, integration_id)
    return subject


def _refuse_deleted(subject: Subject) -> None:
    if hasattr(subject, "agent") and subject.agent.configuration.deleted:
        raise no_such_agent()
    if hasattr(subject, "schedule") and subject.schedule.status == "deleted":
        raise no_such_schedule()
