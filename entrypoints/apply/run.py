"""Showing a plan, and carrying it out."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext

from agentcron.entrypoints.apply.declared import DeclaredAgent
from agentcron.entrypoints.apply.errors import about
from agentcron.entrypoints.apply.jobs import plan_jobs
from agentcron.entrypoints.apply.plan import AgentPlan, make_plan
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.targets import TargetPlan
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import AgentNameExists

Say = Callable[[str], None]


def apply_file(
    client: Client,
    declared: Declared,
    plan_targets: Callable[[], TargetPlan],
    secrets: SecretsFile,
    say: Say,
    *,
    now_ms: int,
    dry_run: bool,
    prune: bool,
) -> None:
    with nullcontext() if dry_run else secrets.locked():
        targets = plan_targets()
        direct = [*targets.steps, *plan_jobs(client, declared.jobs, targets.unready, now_ms)]
        plans = make_plan(client, declared.agents, secrets, prune=prune) if declared.agents else []
        steps = [step for step, _ in direct] + [step for plan in plans for step in plan.steps]
        if not dry_run and any(step.writes_secret for step in steps):
            secrets.check_writable()
        for step, write in direct:
            if dry_run:
                say("\n         ".join([str(step), *step.forecast]))
            elif step.verb != "keep":
                with about(step.subject):
                    write()
                say(str(step))
        for plan in plans:
            if dry_run:
                _show(plan, say)
            else:
                _carry_out(client, plan, say)
    verbs = Counter(step.verb for step in steps)
    created, changed, removed = verbs["create"], verbs["change"], verbs["remove"]
    if not (created or changed or removed):
        say("Nothing to change.")
    elif dry_run:
        say(f"Dry run: would create {created}, change {changed} and remove {removed}.")
    else:
        say(f"Created {created}, changed {changed} and removed {removed}.")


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
