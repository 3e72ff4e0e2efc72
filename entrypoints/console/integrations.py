"""Importing an API's description, and publishing it."""

from agentcron.core.access.authority import ORGANIZATIONS, Organization
from agentcron.core.agents.agent import AGENTS
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.console.visitors import Visitor
from agentcron.core.integrations import integration_repository, publishing
from agentcron.core.integrations.dependents import watches_broken_by
from agentcron.core.integrations.describing import describe
from agentcron.core.integrations.documents import MAX_DOCUMENT_BYTES
from agentcron.core.integrations.integration import BINDINGS, Integration
from agentcron.core.integrations.standing import integration_path, standing_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import FORM_LIMIT_BYTES, Page, Pages, Redirect, Visit

pages = Pages()

INTEGRATION = "/integrations/{organization_id}/{integration_id}"
_UPLOAD_LIMIT_BYTES = MAX_DOCUMENT_BYTES + FORM_LIMIT_BYTES


def member_id(visit: Visit) -> str:
    """The visitor's id as a member. It is blank for the operator, who may look and no more."""
    return visit.visitor.member.id if visit.visitor.member else ""


def visited_integration(tx: Transaction, visit: Visit) -> Integration:
    organization_id, visitor = visit.path["organization_id"], visit.visitor
    found = integration_repository.find_integration(
        tx, organization_id, visit.path["integration_id"]
    )
    if found is None or not (visitor.is_operator or visitor.caller(tx, organization_id)):
        raise Refusal("not_found", "It does not exist, or your sign-in does not reach it.")
    return found


def managed_integration(tx: Transaction, visit: Visit) -> Integration:
    integration = visited_integration(tx, visit)
    integration_repository.require_manager(tx, integration.organization_id, member_id(visit))
    return integration


def page_about(integration: Integration, template: str, **context: object) -> Page:
    shared = {"integration": integration, "home": integration_path(integration)}
    return Page(f"integrations/{template}.html", shared | context)


@pages.get("/integrations")
def list_integrations(tx: Transaction, visit: Visit) -> Page:
    listed = [
        (organization, integration, integration_path(integration))
        for organization in _organizations(tx, visit.visitor)
        for integration in integration_repository.list_integrations(tx, organization.id)
    ]
    return Page("integrations/list.html", {"listed": listed, "managed": _managed(tx, visit)})


@pages.get("/integrations/new", fresh=True)
def show_import(tx: Transaction, visit: Visit) -> Page:
    if not (managed := _managed(tx, visit)):
        raise Refusal("forbidden", "Only a manager in an organization can import an API.")
    return Page("integrations/import.html", {"managed": managed, "form": visit.form})


@pages.post("/integrations/new", fresh=True, back=show_import, limit_bytes=_UPLOAD_LIMIT_BYTES)
def import_document(tx: Transaction, visit: Visit) -> Redirect:
    form = visit.form
    integration = publishing.import_description(
        tx,
        member_id(visit),
        form.text("organization_id"),
        form.text("name"),
        describe(form.file("document")),
    )
    return Redirect(f"{integration_path(integration)}/publish", "The document is saved as a draft.")


@pages.get(INTEGRATION)
def show_integration(tx: Transaction, visit: Visit) -> Page:
    integration, visitor = visited_integration(tx, visit), visit.visitor
    caller = visitor.caller(tx, integration.organization_id)
    bindings = {binding.agent_id: binding for binding in tx.scan(BINDINGS, integration.id)}
    agents = [
        (agent, bindings[agent.id], standing_of(tx, agent, integration))
        for agent in tx.peek(AGENTS, bindings)
        if caller is None
        or caller.reaches(tx, agent.id, agent.workspace)
        or bindings[agent.id].names(member_id(visit))
    ]
    return page_about(
        integration,
        "integration",
        operations=integration_repository.published_operations(tx, integration),
        agents=sorted(agents, key=lambda row: row[0].configuration.name),
        may_manage=integration_repository.find_manager(
            tx, integration.organization_id, member_id(visit)
        ),
    )


@pages.get(f"{INTEGRATION}/publish", fresh=True)
def show_publish(tx: Transaction, visit: Visit) -> Page:
    integration, form = managed_integration(tx, visit), visit.form
    description, published = publishing.description_of(tx, integration), integration.published
    base_url = published.base_url if published else description.server_url
    selected = published.operation_ids if published else []
    if form.text("revision"):
        base_url, selected = form.text("base_url"), form.texts("operation_ids")
    wanted = set(selected)
    kept = [operation for operation in description.operations if operation.id in wanted]
    return page_about(
        integration,
        "publish",
        description=description,
        base_url=base_url,
        selected=wanted,
        watched=watches_broken_by(tx, integration, []),
        broken=watches_broken_by(tx, integration, kept),
    )


@pages.post(
    f"{INTEGRATION}/publish", fresh=True, back=show_publish, limit_bytes=8 * FORM_LIMIT_BYTES
)
def publish(tx: Transaction, visit: Visit) -> Redirect:
    integration, form = managed_integration(tx, visit), visit.form
    integration_repository.require_unchanged(integration, form.text("revision"))
    selected, given_up = form.texts("operation_ids"), form.texts("given_up_ids")
    publishing.publish(tx, member_id(visit), integration, form.text("base_url"), selected, given_up)
    return Redirect(integration_path(integration), "It is published.")


@pages.post(
    f"{INTEGRATION}/document", fresh=True, back=show_publish, limit_bytes=_UPLOAD_LIMIT_BYTES
)
def replace_document(tx: Transaction, visit: Visit) -> Redirect:
    integration = managed_integration(tx, visit)
    description = describe(visit.form.file("document"))
    publishing.replace_description(tx, member_id(visit), integration, description)
    return Redirect(f"{integration_path(integration)}/publish", "The document is saved as a draft.")


@pages.post(f"{INTEGRATION}/delete", fresh=True, back=show_publish)
def delete_integration(tx: Transaction, visit: Visit) -> Redirect:
    integration = managed_integration(tx, visit)
    if not visit.form.text("confirmed"):
        raise invalid("confirmed", "Tick the box to confirm the deletion.")
    publishing.delete_integration(tx, member_id(visit), integration)
    return Redirect("/integrations", "The integration is deleted.")


def _organizations(tx: Transaction, visitor: Visitor) -> list[Organization]:
    if visitor.is_operator:
        found = list(tx.scan(ORGANIZATIONS))
    else:
        joined = visitor.member.roles if visitor.member else ()
        found = tx.peek(ORGANIZATIONS, [each for each in joined if visitor.caller(tx, each)])
    return sorted(found, key=lambda organization: organization.name)


def _managed(tx: Transaction, visit: Visit) -> list[Organization]:
    organizations = _organizations(tx, visit.visitor)
    return [
        each
        for each in organizations
        if integration_repository.find_manager(tx, each.id, member_id(visit))
    ]
