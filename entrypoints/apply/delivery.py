"""The steps that bring into line where an agent's triggers go: its webhook, or its inbox."""

from collections.abc import Iterator
from functools import partial

from agentcron.entrypoints.apply.declared import DeclaredAgent
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import Step, WhyKept
from agentcron.entrypoints.apply.webhook import (
    find_webhook,
    obtain_secret,
    secret_steps,
    webhook_steps,
)
from agentcron.entrypoints.client.agents import Agent


def delivery_steps(
    declared: DeclaredAgent, agent: Agent | None, secrets: SecretsFile, why_kept: WhyKept
) -> Iterator[Step]:
    """The steps that change where an agent's triggers go.

    The new way is ready before the old one goes, and the signing secret serves both.
    """
    has_inbox = agent is not None and agent.delivery()["mode"] == "inbox"
    if declared.inbox and not has_inbox:
        yield _opening(declared.name, agent, secrets)
    elif agent and has_inbox and not (declared.webhook and find_webhook(agent)):
        yield from secret_steps(declared.name, agent, secrets)
    yield from webhook_steps(declared, agent, secrets, why_kept, has_inbox=has_inbox)
    if has_inbox and not declared.inbox:
        yield Step("change", "delivery", "webhook", lambda agent: agent.set_delivery("webhook"))


def _opening(name: str, agent: Agent | None, secrets: SecretsFile) -> Step:
    if (
        agent
        and not secrets.owed(agent.id)
        and (secrets.has_secret(agent.id) or find_webhook(agent))
    ):
        return Step("change", "delivery", "inbox", _open_inbox)
    detail = f"inbox, with its signing secret in {secrets.path}"
    write = partial(obtain_secret, _open_inbox, name, secrets)
    return Step("change", "delivery", detail, write, writes_secret=True)


def _open_inbox(agent: Agent) -> str | None:
    return agent.set_delivery("inbox").get("hmac_secret")
