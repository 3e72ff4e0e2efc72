"""A member's secret for one integration, and the agents that it is granted to."""

import base64
from dataclasses import dataclass, field

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import save_agent
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import new_uuid
from agentcron.core.integrations.dependents import agents_using
from agentcron.core.integrations.integration import CREDENTIALS, Credential, Integration, Scheme
from agentcron.core.integrations.integration_repository import (
    find_credential,
    find_manager,
    publication_of,
    require_manager,
    save_integration,
)
from agentcron.core.integrations.parameters import CONTROL_CHARACTER, is_settable_header
from agentcron.core.integrations.publishing import checked_name
from agentcron.core.storage.transaction import Transaction

MAX_SECRET_CHARS = 8000


@dataclass(frozen=True)
class Secret:
    value: str = field(repr=False)
    username: str = field(default="", repr=False)
    """For the type basic."""


def add_credential(
    tx: Transaction,
    member_id: str,
    integration: Integration,
    name: str,
    scheme: Scheme,
    secret: Secret,
) -> Credential:
    require_manager(tx, integration.organization_id, member_id)
    published = publication_of(integration)
    if not (scheme.header.lower() == "authorization" or is_settable_header(scheme.header)):
        raise invalid("header", "Name the header that carries the key, such as X-Api-Key.")
    if not accepts(published.schemes, scheme):
        raise invalid("type", "The published description does not take this type of credential.")
    credential = Credential(
        id=new_uuid(tx.random),
        owner_id=member_id,
        name=checked_name(name),
        scheme=scheme,
        header_value=tx.cipher.seal(_header_value(scheme, secret)),
        origin=published.origin,
    )
    tx.put(CREDENTIALS, credential.id, credential, integration.id)
    # A deletion finds credentials by a scan, so only this makes it see a racing one.
    save_integration(tx, integration)
    return credential


def replace_secret(
    tx: Transaction, member_id: str, integration: Integration, credential_id: str, secret: Secret
) -> None:
    """Give the credential a new secret.

    Pins it to the origin that is published now, keeps its grants, and voids approvals.
    """
    credential = _owned(tx, member_id, integration, credential_id)
    credential.header_value = tx.cipher.seal(_header_value(credential.scheme, secret))
    credential.origin = publication_of(integration).origin
    credential.revision += 1
    tx.put(CREDENTIALS, credential.id, credential, integration.id)


def delete_credential(
    tx: Transaction,
    member_id: str,
    integration: Integration,
    credential_id: str,
    even_if_used: bool,
) -> None:
    credential = _owned(tx, member_id, integration, credential_id)
    if not even_if_used and agents_using(tx, integration, credential):
        raise invalid("confirmed", "An agent uses this credential. Tick the box to delete it.")
    tx.delete(CREDENTIALS, credential.id, integration.id)


def grant(
    tx: Transaction, member_id: str, integration: Integration, credential_id: str, agent: Agent
) -> None:
    credential = _owned(tx, member_id, integration, credential_id)
    if agent.workspace.organization_id != integration.organization_id:
        raise invalid("agent_id", "That agent is not in the integration's organization.")
    credential.agent_ids = sorted({*credential.agent_ids, agent.id})
    tx.put(CREDENTIALS, credential.id, credential, integration.id)
    # Or a key could move the agent, and so hand the credential to another Team.
    agent.used = True
    save_agent(tx, agent)


def revoke_grant(
    tx: Transaction, member_id: str, integration: Integration, credential_id: str, agent_id: str
) -> None:
    credential = _owned(tx, member_id, integration, credential_id)
    credential.agent_ids = [granted for granted in credential.agent_ids if granted != agent_id]
    tx.put(CREDENTIALS, credential.id, credential, integration.id)


def granted_credential(
    tx: Transaction, integration: Integration, agent: Agent, credential_id: str | None
) -> Credential | None:
    """The credential, if it is granted to the agent.

    A grant lasts only while its giver is a manager in the organization.
    """
    credential = find_credential(tx, integration, credential_id)
    if credential is None or agent.id not in credential.agent_ids:
        return None
    return (
        credential if find_manager(tx, integration.organization_id, credential.owner_id) else None
    )


def granted_credentials(
    tx: Transaction, integration: Integration, agent: Agent
) -> list[Credential]:
    listed = (each for each in tx.scan(CREDENTIALS, integration.id) if agent.id in each.agent_ids)
    return [each for each in listed if granted_credential(tx, integration, agent, each.id)]


def owned_credentials(
    tx: Transaction, member_id: str, integration: Integration
) -> list[Credential]:
    owned = (each for each in tx.scan(CREDENTIALS, integration.id) if each.owner_id == member_id)
    return sorted(owned, key=lambda credential: credential.name.casefold())


def accepts(schemes: list[Scheme], scheme: Scheme) -> bool:
    """Whether the published integration takes this kind of credential.

    A description that names no scheme which we can send leaves the choice open.
    """
    taken = [(each.type, each.header.lower()) for each in schemes]
    return not taken or (scheme.type, scheme.header.lower()) in taken


def _owned(
    tx: Transaction, member_id: str, integration: Integration, credential_id: str
) -> Credential:
    require_manager(tx, integration.organization_id, member_id)
    credential = find_credential(tx, integration, credential_id)
    if credential is None or credential.owner_id != member_id:
        raise Refusal("not_found", "You have no such credential.")
    return credential


def _header_value(scheme: Scheme, secret: Secret) -> str:
    """The header's value for this secret.

    A password keeps its spaces, and an API may take a key as the user name with none.
    """
    is_basic, username = scheme.type == "basic", secret.username.strip()
    value = secret.value if is_basic else secret.value.strip()
    if scheme.type == "bearer" and value.lower().startswith("bearer "):
        value = value[len("bearer ") :].strip()
    whole = username + value if is_basic else value
    if not 0 < len(whole) <= MAX_SECRET_CHARS or CONTROL_CHARACTER.search(whole):
        raise invalid("secret", f"Enter a secret of one line, up to {MAX_SECRET_CHARS} characters.")
    if not is_basic:
        return f"Bearer {value}" if scheme.type == "bearer" else value
    if ":" in username:
        raise invalid("username", "A user name cannot hold a colon.")
    return "Basic " + base64.b64encode(f"{username}:{value}".encode()).decode()
