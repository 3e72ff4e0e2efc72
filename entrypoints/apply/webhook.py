"""The steps that bring one agent's webhook into line, and its secret into the file."""

from collections.abc import Iterator
from functools import partial

from agentcron.entrypoints.api.agents.views import AgentWebhook
from agentcron.entrypoints.apply.declared import DeclaredAgent, DeclaredWebhook
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import Step
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.errors import NotFound


def webhook_steps(
    declared: DeclaredAgent, agent: Agent | None, secrets: SecretsFile, prune: bool
) -> Iterator[Step]:
    wanted, found = declared.webhook, _find(agent) if agent else None
    differs = bool(wanted and agent and would_change(agent, wanted))
    if not (agent and found):
        if wanted:
            detail = f"{wanted.origin}, with its signing secret in {secrets.path}"
            connect = partial(_connect, wanted, declared.name, secrets)
            yield Step("create", "webhook", detail, connect, writes_secret=True)
        return
    if not wanted:
        if prune:
            yield Step("remove", "webhook", write=partial(_disconnect, secrets))
        else:
            yield Step("note", "webhook", "not in the file. --prune removes it.")
        return
    if secrets.owed(agent.id):
        detail = f"the last one never reached {secrets.path}"
        replace = partial(_replace_secret, declared.name, secrets)
        yield Step("change", "signing secret", detail, replace, writes_secret=True)
    elif not secrets.has_secret(agent.id):
        yield Step("note", "signing secret", f"issued earlier, and not in {secrets.path}.")
    status = found["verification"]["status"]
    if differs:
        yield Step("change", "webhook", wanted.origin, partial(_set, wanted))
    elif status == "expired":
        yield Step("change", "webhook", "a new challenge, as the last expired", _challenge_again)
    elif status != "verified":
        yield Step("note", "webhook", "it gets no trigger until it has answered its challenge.")


def would_change(agent: Agent, wanted: DeclaredWebhook) -> bool:
    """Raises if the service would refuse it."""
    return agent.webhook.would_change(wanted.url, outgoing_auth=wanted.outgoing_auth)


def _find(agent: Agent) -> AgentWebhook | None:
    try:
        return agent.webhook.get()
    except NotFound:
        return None


def _set(wanted: DeclaredWebhook, agent: Agent) -> AgentWebhook:
    return agent.webhook.set(wanted.url, outgoing_auth=wanted.outgoing_auth)


def _challenge_again(agent: Agent) -> None:
    agent.webhook.retry()


def _connect(wanted: DeclaredWebhook, name: str, secrets: SecretsFile, agent: Agent) -> None:
    secrets.mark_owed(agent.id, name)
    if secret := _set(wanted, agent).get("hmac_secret"):
        secrets.keep(agent.id, name, secret)
    else:  # The request of a killed run landed after this run had looked.
        _replace_secret(name, secrets, agent)


def _replace_secret(name: str, secrets: SecretsFile, agent: Agent) -> None:
    rotated = agent.webhook.rotate_secret(idempotency_key=secrets.owed(agent.id))
    secrets.keep(agent.id, name, rotated["hmac_secret"])


def _disconnect(secrets: SecretsFile, agent: Agent) -> None:
    agent.webhook.delete()
    secrets.forget(agent.id)
