"""Showing a plan, and carrying it out."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from agentcron.entrypoints.apply.declared import DeclaredAgent
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.git_ignore import keep_out_of_git
from agentcron.entrypoints.apply.jobs import JobPlanner
from agentcron.entrypoints.apply.ownership import Ownership
from agentcron.entrypoints.apply.plan import AgentPlan, make_plan
from agentcron.entrypoints.apply.pruning import plan_removals
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import DirectStep, Step
from agentcron.entrypoints.apply.targets import Store, plan_targets
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import AgentNameExists

Say = Callable[[str], None]

_IDLE = ("keep", "note")


class Access(NamedTuple):
    client: Client
    store: Store
    host: str
    """This machine's name, if others may apply files to the same service."""


class Request(NamedTuple):
    declared: Declared
    secrets: SecretsFile
    now_ms: int
    dry_run: bool
    prune: bool
    adopt: bool


def apply_file(access: Access, request: Request, say: Say) -> list[dict[str, str]]:
    """Returns the plan, for a program."""
    (client, store, host), (declared, secrets, _, dry_run, prune, adopt) = access, request
    with nullcontext() if dry_run else secrets.locked():
        ownership = Ownership(client, store, declared, host, prune=prune, adopt=adopt)
        direct = _direct_steps(access, request, ownership)
        agents = declared.agents
        plans = make_plan(client, agents, secrets, ownership.why_kept) if agents else []
        steps = [step for step, _ in direct] + [step for plan in plans for step in plan.steps]
        if dry_run:
            for step, _ in direct:
                say(_with_forecast(step))
            for plan in plans:
                _show(plan, say)
        else:
            _guard_secrets(secrets, say, is_written=any(step.writes_secret for step in steps))
            with ownership.writing(has_changes=any(it.verb not in _IDLE for it in steps)):
                for step, write in (it for it in direct if it.step.verb != "keep"):
                    with about(step.subject):
                        write()
                    say(_with_forecast(step))
                for plan in plans:
                    _carry_out(client, plan, say)
    say(_summary(steps, dry_run))
    return [_row(step) for step, _ in direct] + [
        _row(step, agent=plan.declared.name) for plan in plans for step in plan.steps
    ]


def _row(step: Step, **more: str) -> dict[str, str]:
    return {"action": step.verb, "subject": step.subject, "detail": step.detail, **more}


def _direct_steps(access: Access, request: Request, ownership: Ownership) -> list[DirectStep]:
    client, store, declared, secrets = (
        access.client,
        access.store,
        request.declared,
        request.secrets,
    )
    targets = plan_targets(store, declared.targets, secrets, ownership.is_foreign)
    planner = JobPlanner(
        client, store, targets.unready, ownership.is_foreign, request.adopt, request.now_ms
    )
    return [
        *targets.steps,
        *(planner.plan(key, job) for key, job in declared.jobs.items()),
        *plan_removals(client, store, declared, ownership, secrets),
    ]


def _guard_secrets(secrets: SecretsFile, say: Say, *, is_written: bool) -> None:
    if is_written:
        secrets.check_writable()
    try:
        if (is_written or secrets.path.exists()) and (
            rules := keep_out_of_git(secrets.path.resolve())
        ):
            say(f"Listed {secrets.path.name} in {rules}.")
    except CannotApply as problem:
        if is_written:
            raise
        say(f"Warning: {problem}")


def _with_forecast(step: Step) -> str:
    return "\n         ".join([str(step), *step.forecast])


def _summary(steps: list[Step], dry_run: bool) -> str:
    verbs = Counter(step.verb for step in steps)
    created, changed, removed = verbs["create"], verbs["change"], verbs["remove"]
    if not (created or changed or removed):
        return "Nothing to change."
    if dry_run:
        return f"Dry run: would create {created}, change {changed} and remove {removed}."
    return f"Created {created}, changed {changed} and removed {removed}."


def _show(plan: AgentPlan, say: Say) -> None:
    say(f"agent {plan.declared.name!r}")
    for step in plan.steps:
        say(f"  {step}")
        for line in step.forecast:
            say(f"           {line}")


def _carry_out(client: Client, plan: AgentPlan, say: Say) -> None:
    if not (steps := [step for step in plan.steps if step.verb != "keep"]):
        return
    with about(entry := f"agent {plan.declared.name!r}"):
        agent = client.agent(plan.agent_id) if plan.agent_id else _create(client, plan.declared)
        say(f"{entry} ({agent.id})")
        for step in steps:
            if step.write:
                with about(step.subject):
                    step.write(agent)
            say(f"  {step}")


def _create(client: Client, declared: DeclaredAgent) -> Agent:
    """Create the agent inactive, so that nothing fires until it is all set up."""
    try:
        created = client.create_agent(
            declared.name, team_id=declared.team_id, is_active=False, **declared.settings
        )
    except AgentNameExists as exists:  # The request of a killed run landed after this run looked.
        agent = client.agent(exists.details["agent_id"])
        agent.update(**declared.settings)
        return agent
    return client.agent(created["id"])
