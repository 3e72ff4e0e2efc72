"""Preparing, inspecting, activating and halting an agent."""

from agentcron.core.access.authority import team_workspace
from agentcron.core.agents import directory, halts, revisions, setup
from agentcron.core.agents.agent import AGENTS
from agentcron.core.integrations.standing import check_readiness
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.agents.integrations import ReadinessQuery
from agentcron.entrypoints.operations.agents.paging import page_of, wanted_slice
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Rules, Strictness, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.schemas.agents import PageQuery
from agentcron.entrypoints.shapes.views import agents as views
from agentcron.entrypoints.shapes.views.common import Page

routes = AgentRoutes()


def _agent_etag(tx: Transaction, subject: Subject) -> str:
    return revisions.agent_etag(subject.agent)


def _configuration_etag(tx: Transaction, subject: Subject) -> str:
    return revisions.configuration_etag(subject.agent)


def _keyed_for_a_team(tx: Transaction, call: Call, subject: Subject) -> Strictness:
    return "plain" if call.body.get("team_id") is None else "keyed"


def _still_reached(tx: Transaction, call: Call, subject: Subject, shown: views.AgentFields) -> None:
    """The agent, and the workspace where the original answer placed it."""
    subject.agent = directory.reachable_agent(tx, subject.caller, shown["id"])
    placed = shown["workspace"]
    setup.find_workspace(tx, subject.caller, placed["workspace_type"], placed["team_id"])


def _conditional_by_contract(tx: Transaction, call: Call, subject: Subject) -> Strictness:
    selected = revisions.selects_contract(call.header("X-API-Contract"), call.header("If-Match"))
    return "conditional" if selected else "plain"


_TAGGED = Rules(etag=_agent_etag)
_ORDINARY = Rules(_conditional_by_contract, _agent_etag)
_ORDINARY_HEADERS = {"Idempotency-Key": False, "If-Match": False, "X-API-Contract": False}
_CONFIGURING = Rules("conditional", _configuration_etag)
_MOVING = Rules("conditional", _configuration_etag, recheck=_still_reached)


@routes.keyed("listWorkspaces", "GET /setup/workspaces/", query=PageQuery())
def list_workspaces(tx: Transaction, call: Call, subject: Subject) -> Page[views.WorkspaceOption]:
    """Where this key can place an agent."""
    caller = subject.caller
    teams = sorted(caller.teams(tx), key=lambda team: team.name)
    places = [(caller.holder.name, caller.home), *((t.name, team_workspace(t)) for t in teams)]
    options: list[views.WorkspaceOption] = [
        {"name": name, **views.workspace_view(workspace)} for name, workspace in places
    ]
    return page_of(tx, call, len(options), options[wanted_slice(call)])


@routes.keyed("getGates", "GET /setup/gates/")
def get_gates(tx: Transaction, call: Call, subject: Subject) -> views.Gates:
    """Whether the operator allows configuration writes, and whether keys have a quota."""
    return {
        "configuration_enabled": tx.policy.configuration_enabled,
        "admission_enabled": tx.policy.admission_enabled,
    }


@routes.keyed("listAgents", "GET /agents/", query=schemas.AgentsQuery())
def list_agents(tx: Transaction, call: Call, subject: Subject) -> Page[views.AgentView]:
    """The agents that this key reaches, by name."""
    ids = directory.agent_ids(tx, subject.caller, call.query.get("name"))
    agents = tx.peek(AGENTS, ids[wanted_slice(call)])
    return page_of(tx, call, len(ids), [views.agent_view(tx, agent) for agent in agents])


@routes.keyed(
    "createAgent",
    "POST /agents/",
    Rules(_keyed_for_a_team, _agent_etag, recheck=_still_reached),
    status=201,
    body=schemas.CreateAgent(),
)
def create_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """Create an agent. An active one gets initial processing, and a check-in a day later."""
    fields, caller = dict(call.body), subject.caller
    team_id = fields.pop("team_id", None)
    workspace = setup.find_workspace(tx, caller, "team", team_id) if team_id else caller.home
    subject.agent = setup.create_agent(tx, caller, workspace, fields)
    return views.agent_view(tx, subject.agent)


@routes.keyed("getAgent", "GET /agents/{id}/", _TAGGED)
def get_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """An agent, with the ETag for conditional writes to it."""
    return views.agent_view(tx, subject.agent)


@routes.keyed(
    "putAgent", "PUT /agents/{id}/", _ORDINARY, body=schemas.PutAgent(), headers=_ORDINARY_HEADERS
)
@routes.keyed(
    "updateAgent",
    "PATCH /agents/{id}/",
    _ORDINARY,
    body=schemas.PatchAgent(),
    headers=_ORDINARY_HEADERS,
)
def update_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """Change the fields given, on an active agent too."""
    setup.update_agent(tx, subject.agent, call.body)
    return views.agent_view(tx, subject.agent)


@routes.keyed(
    "deleteAgent", "DELETE /agents/{id}/", _ORDINARY, status=204, headers=_ORDINARY_HEADERS
)
def delete_agent(tx: Transaction, call: Call, subject: Subject) -> None:
    """Delete the agent, its webhook and its schedules."""
    setup.update_agent(tx, subject.agent, {"deleted": True})


@routes.keyed("getConfiguration", "GET /agents/{id}/configuration/", _CONFIGURING)
def get_configuration(tx: Transaction, call: Call, subject: Subject) -> views.ConfigurationView:
    """The configuration, with the values and limits that it allows."""
    return views.configuration_view(tx, subject.agent)


@routes.keyed(
    "updateConfiguration",
    "PATCH /agents/{id}/configuration/",
    _CONFIGURING,
    body=schemas.ConfigurationInput(),
)
def update_configuration(tx: Transaction, call: Call, subject: Subject) -> views.ConfigurationView:
    """Configure an inactive agent, without waking it."""
    setup.configure(tx, subject.agent, call.body)
    return views.configuration_view(tx, subject.agent)


@routes.keyed("moveAgent", "PATCH /agents/{id}/workspace/", _MOVING, body=schemas.MoveAgent())
def move_agent(tx: Transaction, call: Call, subject: Subject) -> views.ConfigurationView:
    """Move an inactive, unused agent. If-Match takes its configuration ETag."""
    kind, team_id = call.body["workspace_type"], call.body.get("team_id")
    setup.move(tx, subject.agent, setup.find_workspace(tx, subject.caller, kind, team_id))
    return views.configuration_view(tx, subject.agent)


@routes.keyed("getReadiness", "GET /agents/{id}/readiness/", query=ReadinessQuery())
def get_readiness(tx: Transaction, call: Call, subject: Subject) -> views.Readiness:
    """What would stop its triggers or integrations. It reads stored state, and sends nothing."""
    return views.readiness(subject.agent, check_readiness(tx, subject.agent, **call.query))


@routes.keyed("activateAgent", "POST /agents/{id}/activate/", _TAGGED)
def activate_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """Start its schedules from their next points. A halt outranks this."""
    setup.update_agent(tx, subject.agent, {"is_active": True})
    return views.agent_view(tx, subject.agent)


@routes.keyed("deactivateAgent", "POST /agents/{id}/deactivate/", _TAGGED)
def deactivate_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """Stop its schedules until it is activated."""
    setup.update_agent(tx, subject.agent, {"is_active": False})
    return views.agent_view(tx, subject.agent)


@routes.keyed("haltAgent", "POST /agents/{id}/halt/", _TAGGED, metered=False)
def halt_agent(tx: Transaction, call: Call, subject: Subject) -> views.AgentView:
    """Stop its schedules and retries at once. Only the operator can undo this."""
    halts.halt_agent(tx, subject.agent)
    return views.agent_view(tx, subject.agent)
