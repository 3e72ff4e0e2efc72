"""The difference between a file and the service. Making a plan writes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from agentcron.core.agents.setup import parse_primary
from agentcron.core.base.instants import parse_instant
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.schedule import Interval, same_timing
from agentcron.entrypoints.apply.budget import Budget, growth, usage
from agentcron.entrypoints.apply.declared import DeclaredAgent
from agentcron.entrypoints.apply.delivery import delivery_steps
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.forecasts import forecast
from agentcron.entrypoints.apply.schedules import schedule_steps, usage_now, with_room_made
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import Step, WhyKept
from agentcron.entrypoints.apply.webhook import would_change
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.shapes.views.agents import AgentView

# To leave these out of the file is to remove them.
_REMOVABLE_SETTINGS = {"charter", "schedule"}


@dataclass(frozen=True)
class AgentPlan:
    declared: DeclaredAgent
    agent_id: str | None
    """None for an agent that is to be created. Its first step stands for that."""
    steps: list[Step]


def make_plan(
    client: Client, agents: list[DeclaredAgent], secrets: SecretsFile, why_any_kept: WhyKept
) -> list[AgentPlan]:
    first = next(client.agents(), None)
    any_agent = client.agent(first["id"]) if first else None
    budget = Budget.of(any_agent, parse_instant(client.status()["time"], "time"))
    plans = []
    for declared in agents:
        with about(f"agent {declared.name!r}"):
            found, why_kept = _find(client, declared), partial(why_any_kept, *declared.subject)
            agent = client.agent(found["id"]) if found else None
            with about("webhook"):
                if declared.webhook and any_agent and not agent:
                    would_change(any_agent, declared.webhook)  # Asks if the address is allowed.
                delivery = list(delivery_steps(declared, agent, secrets, why_kept))
            timetable = _timetable_steps(declared, found, agent, budget, why_kept)
        steps = [*_opening(declared, found), *delivery, *timetable, *_closing(declared, found)]
        plans.append(AgentPlan(declared, agent.id if agent else None, steps))
    _check_gate(client, plans)
    return plans


def _check_gate(client: Client, plans: list[AgentPlan]) -> None:
    gated = [(plan, step) for plan in plans for step in plan.steps if step.needs_gate]
    if gated and not client.gates()["configuration_enabled"]:
        plan, step = gated[0]
        raise CannotApply(
            f"agent {plan.declared.name!r}: To {step.verb} {step.subject}, the service must be "
            "started with API_CONFIGURATION_ENABLED=true. Nothing was changed."
        )


def _find(client: Client, declared: DeclaredAgent) -> AgentView | None:
    namesakes = list(client.agents(name=declared.name))
    for agent in namesakes:
        if agent["team_id"] == declared.team_id:
            return agent
    for agent in namesakes:
        fix = f'Set team_id = "{agent["team_id"]}"' if agent["team_id"] else "Take team_id out"
        raise CannotApply(
            f"An agent of this name is in another workspace. {fix} to mean that one, or choose "
            "another name."
        )
    if declared.team_id and all(w["team_id"] != declared.team_id for w in client.workspaces()):
        raise CannotApply(
            "This key reaches no Team with that team_id. See GET /api/v1/setup/workspaces/."
        )
    return None


def _opening(declared: DeclaredAgent, found: AgentView | None) -> Iterator[Step]:
    if found is None:
        yield Step("create", "agent", needs_gate=declared.team_id is not None)
    elif found["is_active"] and not declared.is_active:
        yield Step("change", "agent", "deactivate", Agent.deactivate)


def _closing(declared: DeclaredAgent, found: AgentView | None) -> Iterator[Step]:
    if declared.is_active and not (found and found["is_active"]):
        yield Step("change", "agent", "activate", Agent.activate)
    if found and found["is_halted"]:
        yield Step("note", "agent", "halted. Nothing fires until the operator resets it.")


def _timetable_steps(
    declared: DeclaredAgent,
    found: AgentView | None,
    agent: Agent | None,
    budget: Budget,
    why_kept: WhyKept,
) -> list[Step]:
    existing = agent.schedules() if agent else []
    steps = [
        *_settings_steps(declared, found, budget.now_ms, why_kept),
        *schedule_steps(declared.schedules, existing, budget, why_kept),
    ]
    primary = parse_primary(found["schedule"] if found else None, budget.now_ms)
    current = [usage(primary), *(usage_now(schedule, budget) for schedule in existing)]
    excess = budget.excess_schedules(current, [step.growth for step in steps])
    steps = with_room_made(steps, existing, budget, excess)
    budget.check_fits(current, [step.growth for step in steps])
    # No step both frees room and takes it, so in this order none is over a limit on the way.
    return sorted(steps, key=lambda step: max(step.growth) > 0)


def _settings_steps(
    declared: DeclaredAgent, found: AgentView | None, now_ms: int, why_kept: WhyKept
) -> Iterator[Step]:
    current = dict(found or {})
    changes = {n: value for n, value in declared.settings.items() if current.get(n) != value}
    for name in sorted(changes.keys() & declared.left_out & _REMOVABLE_SETTINGS):
        if found and (why := why_kept(name)):
            del changes[name]
            yield Step("note", name, why)
    expression = found["schedule"] if found else None
    before = parse_primary(expression, now_ms)
    after = parse_primary(changes.get("schedule", expression), now_ms)
    refuse_ambiguous(after, "schedule", before)
    # The service does not tell where a running primary interval is anchored.
    is_unknown = isinstance(after, Interval) and same_timing(before, after)
    upcoming = [] if is_unknown else forecast(after, now_ms)
    grown = growth(usage(before), usage(after))
    if not found:
        if upcoming:
            yield Step("create", "primary cadence", growth=grown, forecast=upcoming)
    elif changes:
        detail = ", ".join(changes)
        yield Step(
            "change",
            "agent",
            detail,
            lambda a: a.update(**changes),
            grown,
            upcoming,
            needs_gate=True,
        )
    elif upcoming:
        yield Step("keep", "primary cadence", forecast=upcoming)
