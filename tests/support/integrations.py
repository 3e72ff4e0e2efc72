"""A published integration, set up through the use cases that the console calls."""

import json

from agentcron.core.agents.agent import AGENTS
from agentcron.core.integrations import api_credentials, bindings, calls, publishing
from agentcron.core.integrations.describing import describe
from agentcron.core.integrations.integration import INTEGRATIONS, Scheme
from agentcron.core.integrations.integration_repository import binding_of

BASE_URL = "https://api.example/v2"
TOKEN = "token-of-the-tracker"
DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Tracker", "version": "2.1"},
    "servers": [{"url": BASE_URL}],
    "security": [{"token": []}],
    "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    "paths": {
        "/status": {"get": {"operationId": "getStatus", "summary": "How the tracker is doing"}},
        "/projects/{project}/issues": {
            "parameters": [{"name": "project", "in": "path", "required": True}],
            "get": {
                "operationId": "listIssues",
                "summary": "A project's issues",
                "parameters": [
                    {"name": "q", "in": "query", "schema": {"type": "string"}},
                    {"name": "limit", "in": "query", "schema": {"type": "integer"}},
                    {"name": "state", "in": "query", "schema": {"enum": ["open", "closed"]}},
                    {"name": "label", "in": "query", "schema": {"type": "array"}},
                    {"name": "X-Tenant", "in": "header"},
                ],
            },
            "post": {"operationId": "createIssue"},
        },
        "/users": {"get": {"operationId": "listUsers"}},
    },
}
SELECTED = ("getStatus", "listIssues", "createIssue")


def usable_integration(engine, agent_id, base_url=BASE_URL, document=DOCUMENT, selected=SELECTED):
    """Published, with a bearer TOKEN granted and bound. The agent must be an organization's."""
    integration = IntegrationHandle(engine, agent_id, document)
    integration.publish(base_url, selected)
    integration.enter_credential()
    integration.grant()
    integration.bind(enabled=True, credential_id=integration.credential_id)
    return integration


class IntegrationHandle:
    """A new draft in the agent's organization. The agent's owner acts, unless `by` says who."""

    def __init__(self, engine, agent_id, document=DOCUMENT):
        self.engine, self.agent_id, self.credential_id = engine, agent_id, None
        agent = engine.transact(lambda tx: tx.get(AGENTS, agent_id))
        self.owner_id = agent.owner_id
        self.organization_id = agent.configuration.workspace.organization_id
        arguments = self.owner_id, self.organization_id, "", describe(json.dumps(document).encode())
        self.id = engine.transact(lambda tx: publishing.import_description(tx, *arguments)).id

    def act(self, use_case, *arguments, by=None, **more):
        """Calls `use_case(tx, member_id, integration, …)`."""
        member_id = by.id if by else self.owner_id
        return self._run(lambda tx, it, _: use_case(tx, member_id, it, *arguments, **more))

    def upload(self, document):
        self.act(publishing.replace_description, describe(json.dumps(document).encode()))

    def publish(self, base_url=BASE_URL, selected=SELECTED, by=None):
        self.act(publishing.publish, base_url, selected, SELECTED, by=by)

    def enter_credential(self, secret=TOKEN, username="", by=None, **scheme):
        arguments = Scheme(**{"type": "bearer", **scheme}), api_credentials.Secret(secret, username)
        self.credential_id = self.act(
            api_credentials.add_credential, "Bot token", *arguments, by=by
        ).id
        return self.credential_id

    def replace_secret(self, secret):
        self.act(api_credentials.replace_secret, self.credential_id, api_credentials.Secret(secret))

    def grant(self, by=None):
        self.act(api_credentials.grant, self.credential_id, self.agent(), by=by)

    def revoke_grant(self, by=None):
        self.act(api_credentials.revoke_grant, self.credential_id, self.agent_id, by=by)

    def bind(self, **fields):
        self._run(lambda tx, it, agent: bindings.update_binding(tx, it, agent, fields))

    def terms(self):
        return self._run(lambda tx, it, agent: bindings.terms(tx, it, binding_of(tx, it, agent)))

    def approve(self, by=None, terms=None):
        self.act(bindings.approve, self.agent(), terms or self.terms(), by=by)

    def decide_removal(self, by=None, consents=True):
        self.act(bindings.decide_removal, self.agent(), self.terms(), by=by, consents=consents)

    def check(self, operation_id="getStatus", **parameters):
        self._run(lambda tx, _, a: calls.check_call(tx, a, self.id, operation_id, parameters))

    def call(self, operation_id="getStatus", **parameters):
        return self._run(
            lambda tx, _, a: calls.prepare_call(tx, a, self.id, operation_id, parameters)
        )

    def agent(self):
        return self._run(lambda tx, _, agent: agent)

    def _run(self, work):
        def run(tx):
            integration = tx.get(INTEGRATIONS, self.id, self.organization_id)
            return work(tx, integration, tx.get(AGENTS, self.agent_id))

        return self.engine.transact(run)
