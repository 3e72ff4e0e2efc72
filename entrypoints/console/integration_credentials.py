"""A member's own credentials for an integration. No page shows a secret again."""

from agentcron.core.agents.agent import AGENTS
from agentcron.core.base.errors import invalid
from agentcron.core.integrations import api_credentials
from agentcron.core.integrations.dependents import agents_using
from agentcron.core.integrations.integration import Credential, Integration, Scheme
from agentcron.core.integrations.integration_repository import publication_of, require_unchanged
from agentcron.core.integrations.standing import integration_path
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.forms import Fields
from agentcron.entrypoints.console.integrations import (
    INTEGRATION,
    managed_integration,
    member_id,
    page_about,
)
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

pages = Pages()

_ALL = f"{INTEGRATION}/credentials"
_ONE = _ALL + "/{credential_id}"


def enter_credential(tx: Transaction, visit: Visit, integration: Integration) -> Credential:
    form = visit.form
    require_unchanged(integration, form.text("revision"))
    return api_credentials.add_credential(
        tx, member_id(visit), integration, form.text("name"), _scheme(form), _secret(form)
    )


@pages.get(_ALL, fresh=True)
def show_credentials(tx: Transaction, visit: Visit) -> Page:
    integration = managed_integration(tx, visit)
    publication_of(integration)
    owned = [
        (
            credential,
            [a for a in tx.peek(AGENTS, credential.agent_ids) if not a.configuration.deleted],
            agents_using(tx, integration, credential),
        )
        for credential in api_credentials.owned_credentials(tx, member_id(visit), integration)
    ]
    return page_about(integration, "credentials", owned=owned, form=visit.form)


@pages.post(_ALL, fresh=True, back=show_credentials)
def add_credential(tx: Transaction, visit: Visit) -> Redirect:
    integration = managed_integration(tx, visit)
    enter_credential(tx, visit, integration)
    return _back(
        integration, "The credential is saved. Grant it from an agent's Integrations page."
    )


@pages.post(f"{_ONE}/secret", fresh=True, back=show_credentials)
def replace_secret(tx: Transaction, visit: Visit) -> Redirect:
    integration, credential_id = managed_integration(tx, visit), visit.path["credential_id"]
    require_unchanged(integration, visit.form.text("revision"))
    api_credentials.replace_secret(
        tx, member_id(visit), integration, credential_id, _secret(visit.form)
    )
    return _back(
        integration, "The secret is replaced. Bindings with approvers need a new approval."
    )


@pages.post(f"{_ONE}/delete", fresh=True, back=show_credentials)
def delete_credential(tx: Transaction, visit: Visit) -> Redirect:
    integration, is_confirmed = managed_integration(tx, visit), bool(visit.form.text("confirmed"))
    api_credentials.delete_credential(
        tx, member_id(visit), integration, visit.path["credential_id"], is_confirmed
    )
    return _back(integration, "The credential is deleted.")


@pages.post(_ONE + "/revoke/{agent_id}", fresh=True, back=show_credentials)
def revoke_grant(tx: Transaction, visit: Visit) -> Redirect:
    integration, path = managed_integration(tx, visit), visit.path
    api_credentials.revoke_grant(
        tx, member_id(visit), integration, path["credential_id"], path["agent_id"]
    )
    return _back(integration, "The grant is revoked.")


def _back(integration: Integration, notice: str) -> Redirect:
    return Redirect(f"{integration_path(integration)}/credentials", notice)


def _scheme(form: Fields) -> Scheme:
    """The scheme chosen in the form. It is `header:NAME` where the description names a header."""
    match form.text("type").partition(":"):
        case "bearer" | "basic" as kind, _, _:
            return Scheme(type=kind)
        case "header", _, name:
            return Scheme(type="header", header=name or form.text("header"))
    raise invalid("type", "Choose the type of the credential.")


def _secret(form: Fields) -> api_credentials.Secret:
    # `text` checks the encoding, but drops the spaces that a password may end with.
    value = form.text("secret") and form.file("secret").decode()
    return api_credentials.Secret(value, form.text("username"))
