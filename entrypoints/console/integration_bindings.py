"""An agent's integrations: granting it a credential, and what its approvers decide."""

from agentcron.core.access.authority import MEMBERS
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import find_agent
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.integrations import api_credentials, bindings, integration_repository
from agentcron.core.integrations.integration import Integration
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
    rows = [
        (each, integration_repository.binding_of(tx, each, agent), standing_of(tx, agent, each))
        for each in integration_repository.list_integrations(tx, agent.workspace.organization_id)
    ]
    may_manage = visit.visitor.member and visit.visitor.may_change(tx, agent)
    return Page("integrations/agent.html", {"agent": agent, "rows": rows, "may_manage": may_manage})


@pages.get(_BINDING, fresh=True)
def show_binding(tx: Transaction, visit: Visit) -> Page:
    integration, agent = _parties(tx, visit)
    binding, viewer_id = integration_repository.binding_of(tx, integration, agent), member_id(visit)
    credential = integration_repository.find_credential(tx, integration, binding.credential_id)
    named = [*binding.approver_ids, *(binding.proposed_approver_ids or ())]
    named += [credential.owner_id] if credential else []
    caller = visit.visitor.caller(tx, integration.organization_id)
    return page_about(
        integration,
        "binding",
        agent=agent,
        binding=binding,
        credential=credential,
        names={member.id: member.name for member in tx.peek(MEMBERS, named)},
        operations=integration_repository.published_operations(tx, integration),
        standing=standing_of(tx, agent, integration),
        terms=bindings.terms(tx, integration, binding),
        is_approved=is_approved(tx, integration, binding),
        may_approve=viewer_id in bindings.approvers(tx, integration, binding),
        may_consent=viewer_id in bindings.removal_deciders(tx, integration, binding),
        may_grant=caller and caller.reaches(tx, agent.id, agent.workspace),
        owned=api_credentials.owned_credentials(tx, viewer_id, integration),
        form=visit.form,
    )


@pages.post(f"{_BINDING}/grant", fresh=True, back=show_binding)
def grant(tx: Transaction, visit: Visit) -> Redirect:
    """Grant the agent a credential: one that the member has, or one that they enter now."""
    integration = managed_integration(tx, visit)
    agent = visit.visitor.agent(tx, visit.path["agent_id"], to_change=True)
    credential_id = visit.form.text("credential_id") or enter_credential(tx, visit, integration).id
    api_credentials.grant(tx, member_id(visit), integration, credential_id, agent)
    return Redirect(binding_path(integration, agent.id), "The credential is granted.")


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


def _parties(tx: Transaction, visit: Visit) -> tuple[Integration, Agent]:
    """The integration and the agent of this page. An approver need not reach the agent."""
    integration, agent = managed_integration(tx, visit), find_agent(tx, visit.path["agent_id"])
    if not (
        agent and integration_repository.binding_of(tx, integration, agent).names(member_id(visit))
    ):
        agent = visit.visitor.agent(tx, visit.path["agent_id"])
    if agent.workspace.organization_id != integration.organization_id:
        raise Refusal("not_found", "That agent is not in the integration's organization.")
    return integration, agent
