"""An agent's integrations: granting it a credential, and what its approvers decide."""

from collections.abc import Iterable

from agentcron.core.access.authority import MEMBERS
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import find_agent
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.integrations import api_credentials, bindings, integration_repository
from agentcron.core.integrations.integration import Binding, Integration
from agentcron.core.integrations.obstacles import is_approved
from agentcron.core.integrations.standing import binding_path, standing_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.integration_credentials import enter_credential
from agentcron.entrypoints.console.integrations import (
    INTEGRATION,
    managed_integration,
    member_id,
    page_about,
)
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

pages = Pages()

_BINDING = INTEGRATION + "/agents/{agent_id}"


@pages.get("/agents/{agent_id}/integrations")
def list_for_agent(tx: Transaction, visit: Visit) -> Page:
    agent = visit.visitor.agent(tx, visit.path["agent_id"])
    organization_id = agent.workspace.organization_id
    rows = [
        (each, integration_repository.binding_of(tx, each, agent), standing_of(tx, agent, each))
        for each in integration_repository.list_integrations(tx, organization_id)
    ]
    context = {
        "agent": agent,
        "rows": rows,
        "names": _names(tx, [binding for _, binding, _ in rows]),
        "may_manage": visit.visitor.member and visit.visitor.may_change(tx, agent),
    }
    return Page("integrations/agent.html", context)


@pages.get(_BINDING, fresh=True)
def show_binding(tx: Transaction, visit: Visit) -> Page:
    integration, agent = _parties(tx, visit)
    binding, viewer_id = integration_repository.binding_of(tx, integration, agent), member_id(visit)
    credential = integration_repository.find_credential(tx, integration, binding.credential_id)
    owned = api_credentials.owned_credentials(tx, viewer_id, integration)
    granted = api_credentials.granted_credentials(tx, integration, agent)
    caller = visit.visitor.caller(tx, integration.organization_id)
    return page_about(
        integration,
        "binding",
        agent=agent,
        binding=binding,
        credential=credential,
        names=_names(tx, [binding], [credential.owner_id] if credential else []),
        operations=integration_repository.published_operations(tx, integration),
        standing=standing_of(tx, agent, integration),
        terms=bindings.terms(tx, integration, binding),
        is_approved=is_approved(tx, integration, binding),
        may_approve=viewer_id in bindings.approvers(tx, integration, binding),
        may_consent=viewer_id in bindings.removal_deciders(tx, integration, binding),
        may_grant=caller and caller.reaches(tx, agent.id, agent.workspace),
        owned=owned,
        offered=[*owned, *(each for each in granted if each.owner_id != viewer_id)],
        usable=[each for each in granted if bindings.is_usable(tx, integration, agent, each.id)],
        lacks_credential=bindings.lacks_credential(tx, integration, agent),
        form=visit.form,
    )


@pages.post(f"{_BINDING}/grant", fresh=True, back=show_binding)
def grant(tx: Transaction, visit: Visit) -> Redirect:
    """Grant the agent a credential: one that the member has, or one that they enter now."""
    integration, agent = _parties(tx, visit, to_change=True)
    credential_id = visit.form.text("credential_id") or enter_credential(tx, visit, integration).id
    bindings.grant_for_use(tx, member_id(visit), integration, credential_id, agent)
    return Redirect(binding_path(integration, agent.id), "The credential is granted.")


@pages.post(f"{_BINDING}/credential", fresh=True, back=show_binding)
def choose_credential(tx: Transaction, visit: Visit) -> Redirect:
    credential_id = visit.form.text("credential_id") or None
    notice = f"The agent now uses {'that' if credential_id else 'no'} credential."
    return _update(tx, visit, notice, credential_id=credential_id)


@pages.post(f"{_BINDING}/enable", fresh=True, back=show_binding)
def enable(tx: Transaction, visit: Visit) -> Redirect:
    return _update(tx, visit, "The integration is enabled for this agent.", enabled=True)


@pages.post(f"{_BINDING}/disable", fresh=True, back=show_binding)
def disable(tx: Transaction, visit: Visit) -> Redirect:
    return _update(tx, visit, "Disabled. Its watches fail until you enable it.", enabled=False)


@pages.post(f"{_BINDING}/decision", fresh=True, back=show_binding)
def decide(tx: Transaction, visit: Visit) -> Redirect:
    integration, agent = _parties(tx, visit)
    decider_id, terms = member_id(visit), visit.form.text("terms")
    match visit.form.text("decision"):
        case "approve":
            bindings.approve(tx, decider_id, integration, agent, terms)
            notice = "The binding is approved."
        case "withdraw":
            bindings.withdraw_approval(tx, decider_id, integration, agent)
            notice = "The approval is withdrawn."
        case "consent" | "decline" as answer:
            consents = answer == "consent"
            bindings.decide_removal(tx, decider_id, integration, agent, terms, consents=consents)
            notice = (
                "The approvers have changed." if consents else "The approvers stay as they are."
            )
            # Whoever decided may have lost the right to see the binding.
            return Redirect("/integrations", notice)
        case _:
            raise invalid("decision", "Use one of the page's buttons.")
    return Redirect(binding_path(integration, agent.id), notice)


def _update(tx: Transaction, visit: Visit, notice: str, **fields: object) -> Redirect:
    integration, agent = _parties(tx, visit, to_change=True)
    bindings.update_binding(tx, integration, agent, fields)
    return Redirect(binding_path(integration, agent.id), notice)


def _names(tx: Transaction, shown: list[Binding], more_ids: Iterable[str] = ()) -> dict[str, str]:
    named = {each for it in shown for each in (*it.approver_ids, *(it.proposed_approver_ids or ()))}
    return {member.id: member.name for member in tx.peek(MEMBERS, {*named, *more_ids})}


def _parties(
    tx: Transaction, visit: Visit, *, to_change: bool = False
) -> tuple[Integration, Agent]:
    """The integration and the agent of this page. An approver sees an agent beyond their reach."""
    integration, agent = managed_integration(tx, visit), find_agent(tx, visit.path["agent_id"])
    if to_change or not (
        agent and integration_repository.binding_of(tx, integration, agent).names(member_id(visit))
    ):
        agent = visit.visitor.agent(tx, visit.path["agent_id"], to_change=to_change)
    if agent.workspace.organization_id != integration.organization_id:
        raise Refusal("not_found", "That agent is not in the integration's organization.")
    return integration, agent
