"""Discovering an agent's integrations, and binding it to them."""

from typing import get_args

from agentcron.core.base.errors import Refusal
from agentcron.core.integrations import available
from agentcron.core.integrations.api_credentials import granted_credential
from agentcron.core.integrations.bindings import MAX_APPROVERS, update_binding
from agentcron.core.integrations.native import Native, update_native
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.agents.paging import page_of, wanted_slice
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Rules, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas.agents import ID_LENGTH, PageQuery
from agentcron.entrypoints.shapes.schemas.fields import Choice, Flag, Items, Schema, Text
from agentcron.entrypoints.shapes.views import integrations as views
from agentcron.entrypoints.shapes.views.common import Page

routes = AgentRoutes()

_DETAIL = "/agents/{id}/integrations/{integration_id}/"


class KindQuery(Schema):
    kind = Choice(get_args(available.Kind), doc="By default, either.")


class IntegrationsQuery(KindQuery, PageQuery):
    pass


class ReadinessQuery(Schema):
    kind = Choice(get_args(available.Kind), doc="With integration_id: check that integration.")
    integration_id = Text(ID_LENGTH)
    operation_id = Text(200, doc="For the kind openapi.")
    capability = Text(200, doc="For the kind native.")


class PatchIntegration(Schema):
    enabled = Flag()
    credential_id = Text(ID_LENGTH, allow_none=True, doc="OpenAPI: one granted to this agent.")
    approver_ids = Items(
        Text(ID_LENGTH), MAX_APPROVERS, doc="OpenAPI: members, of whom one must approve."
    )


def _etag(tx: Transaction, subject: Subject) -> str:
    return available.integration_etag(tx, subject.agent, subject.integration)


def _still_granted(
    tx: Transaction, call: Call, subject: Subject, shown: views.IntegrationDetail
) -> None:
    integration = subject.integration
    if not isinstance(integration, Native) and not all(
        granted_credential(tx, integration, subject.agent, credential["id"])
        for credential in shown["credentials"]
    ):
        raise Refusal("not_found", "That answer showed a credential which is no longer granted.")


_BINDING = Rules("conditional", _etag, recheck=_still_granted)


@routes.keyed("listIntegrations", "GET /agents/{id}/integrations/", query=IntegrationsQuery())
def list_integrations(
    tx: Transaction, call: Call, subject: Subject
) -> Page[views.IntegrationSummary]:
    """Its webhook and inbox, then its organization's OpenAPI integrations by name."""
    offered = available.offered_to(tx, subject.agent, call.query.get("kind"))
    shown = [views.summary(tx, subject.agent, each) for each in offered[wanted_slice(call)]]
    return page_of(tx, call, len(offered), shown)


@routes.keyed("getIntegration", f"GET {_DETAIL}", _BINDING, query=KindQuery())
def get_integration(tx: Transaction, call: Call, subject: Subject) -> views.IntegrationDetail:
    """An integration as this agent has it, with the ETag for changing that."""
    return views.detail(tx, subject.agent, subject.integration)


@routes.keyed(
    "updateIntegration", f"PATCH {_DETAIL}", _BINDING, body=PatchIntegration(), query=KindQuery()
)
def update_integration(tx: Transaction, call: Call, subject: Subject) -> views.IntegrationDetail:
    """Enable or disable it, and choose a credential and approvers. It never approves."""
    agent, integration, secret = subject.agent, subject.integration, None
    if isinstance(integration, Native):
        secret = update_native(tx, integration, agent, call.body)
    else:
        update_binding(tx, integration, agent, call.body)
    view = views.detail(tx, agent, integration)
    if secret:
        view["hmac_secret"] = secret
    return view


@routes.keyed("getIntegrationSetup", f"GET {_DETAIL}setup/", query=KindQuery())
def get_setup(tx: Transaction, call: Call, subject: Subject) -> views.IntegrationSetup:
    """Whether it is ready, or else the console page where a person takes the next step."""
    return views.setup(tx, subject.agent, subject.integration)
