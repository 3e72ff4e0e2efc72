"""The steps that bring one agent's webhook into line, and its secret into the file."""

from collections.abc import Callable, Iterator
from functools import partial

from agentcron.entrypoints.apply.declared import DeclaredAgent, DeclaredWebhook
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import Step, WhyKept
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.errors import NotFound
from agentcron.entrypoints.shapes.views.agents import AgentWebhook


def webhook_steps(
    declared: DeclaredAgent,
    agent: Agent | None,
    secrets: SecretsFile,
    why_kept: WhyKept,
    *,
    has_inbox: bool,
) -> Iterator[Step]:
    wanted, found = declared.webhook, find_webhook(agent) if agent else None
    differs = bool(wanted and agent and would_change(agent, wanted))
    if not (agent and found):
        if wanted and has_inbox:
            yield Step("create", "webhook", wanted.origin, partial(_set, wanted))
        elif wanted:
            detail = f"{wanted.origin}, with its signing secret in {secrets.path}"
            connect = partial(obtain_secret, partial(_set, wanted), declared.name, secrets)
            yield Step("create", "webhook", detail, connect, writes_secret=True)
        return
    if not wanted:
        if why := why_kept("webhook"):
            yield Step("note", "webhook", why)
        elif has_inbox or declared.inbox:  # The inbox goes on with the secret.
            yield Step("remove", "webhook", write=lambda agent: agent.webhook.delete())
        else:
            yield Step("remove", "webhook", write=partial(_disconnect, secrets))
        return
    yield from secret_steps(declared.name, agent, secrets)
    status = found["verification"]["status"]
    if differs:
        yield Step("change", "webhook", wanted.origin, partial(_set, wanted))
    elif status == "expired":
        yield Step("change", "webhook", "a new challenge, as the last expired", _challenge_again)
    elif status != "verified":
        yield Step("note", "webhook", "it gets no trigger until it has answered its challenge.")


def secret_steps(name: str, agent: Agent, secrets: SecretsFile) -> Iterator[Step]:
    """The steps that get an agent's existing signing secret into the file."""
    if secrets.owed(agent.id):
        detail = f"the last one never reached {secrets.path}"
        replace = partial(_replace_secret, name, secrets)
        yield Step("change", "signing secret", detail, replace, writes_secret=True)
    elif not secrets.has_secret(agent.id):
        yield Step("note", "signing secret", f"issued earlier, and not in {secrets.path}.")


def would_change(agent: Agent, wanted: DeclaredWebhook) -> bool:
    """Whether setting the webhook would change it. Raises if the service would refuse."""
    return agent.webhook.would_change(wanted.url, outgoing_auth=wanted.outgoing_auth)


def find_webhook(agent: Agent) -> AgentWebhook | None:
    try:
        return agent.webhook.get()
    except NotFound:
        return None


def _set(wanted: DeclaredWebhook, agent: Agent) -> str | None:
    return agent.webhook.set(wanted.url, outgoing_auth=wanted.outgoing_auth).get("hmac_secret")


def _challenge_again(agent: Agent) -> None:
    agent.webhook.retry()


def obtain_secret(
    issue: Callable[[Agent], str | None], name: str, secrets: SecretsFile, agent: Agent
) -> None:
    secrets.mark_owed(agent.id, name)
    if secret := issue(agent):
        secrets.keep(agent.id, name, secret)
    else:  # The request of a killed run landed after this run had looked.
        _replace_secret(name, secrets, agent)


def _replace_secret(name: str, secrets: SecretsFile, agent: Agent) -> None:
    rotated = agent.webhook.rotate_secret(idempotency_key=secrets.owed(agent.id))
    secrets.keep(agent.id, name, rotated["hmac_secret"])


def _disconnect(secrets: SecretsFile, agent: Agent) -> None:
    agent.webhook.delete()
    secrets.forget(agent.id)
