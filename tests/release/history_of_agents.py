"""What the operator, members and agents do before a fixture is taken."""

from agentcron.core.access import administration as admin
from agentcron.core.access.api_keys import SCOPES, issue_key, revoke_key
from agentcron.core.access.authority import MEMBERS, ORGANIZATIONS, SERVICES, TEAMS
from agentcron.core.agents import halts
from agentcron.core.agents.directory import set_agent_grant
from tests.release.stage import RECEIVER
from tests.support.agents import Api
from tests.support.integrations import DOCUMENT, IntegrationHandle, usable_integration

INTEGRATION_SECRET = "second-token-of-the-tracker"
CONFIGURATION = {
    "charter": "Keep the renewals in order.",
    "schedule": "0 * * * *",
    "preferred_llm_tier": "max",
    "whitelist_policy": "manual",
    "contact_approval_mode": "auto_approve_email",
    "proactive_opt_in": True,
}


class Agents(dict):
    """Handles, by name."""

    def __init__(self, stage):
        self.stage, self.do = stage, stage.engine.transact
        self.keys = self.do(self._authority)
        self.api = Api(stage, self.keys["organization"])

    def _authority(self, tx):
        self.acme, self.halted = (admin.create_organization(tx, it) for it in ("Acme", "Halted"))
        self.ada, self.bo = (admin.create_member(tx, name) for name in ("ada", "bo"))
        self.team = admin.create_team(tx, self.acme, "Renewals")
        self.service = admin.create_service(tx, self.acme, "deployer")
        admin.allow_services(tx, self.halted, enabled=False)
        admin.join(tx, self.ada, self.halted, "manager")
        for member in (self.ada, self.bo):
            admin.join(tx, member, self.acme, "manager")
            admin.set_team_member(tx, self.team, member, included=True)
        viewer = admin.create_member(tx, "cy")
        admin.join(tx, viewer, self.acme, "viewer")
        for table, entity in (
            (ORGANIZATIONS, admin.create_organization(tx, "Former")),
            (TEAMS, admin.create_team(tx, self.acme, "Former")),
            (SERVICES, admin.create_service(tx, self.acme, "former")),
            (MEMBERS, viewer),
        ):
            admin.set_active(tx, table, entity, active=False)
        return {
            "personal": issue_key(tx, self.ada).plain,
            "organization": issue_key(tx, self.ada, self.acme, SCOPES).plain,
            "halted": issue_key(tx, self.ada, self.halted).plain,
            "service": issue_key(tx, self.service).plain,
            "revoked": issue_key(tx, self.bo).plain,
        }

    def begin(self):
        do, service = self.do, self.service
        do(lambda tx: revoke_key(tx, self.keys["revoked"]))
        agent = self["watcher"] = self.api.agent(
            name="watcher", team_id=self.team.id, **CONFIGURATION
        )
        agent.connect(f"{RECEIVER}/ok", outgoing_auth={"value": "Bearer the agent's own"})
        do(lambda tx: admin.set_team_grant(tx, service, self.team.id, granted=True))
        do(lambda tx: set_agent_grant(tx, service, agent.id, granted=True))
        agent.schedule("digest", expression="0 8 * * 1-5", timezone="Asia/Tokyo", name="Digest")
        agent.schedule("timer", run_at="2028-01-01T00:00:00Z", instruction="Renew the domain.")
        agent.schedule("off", enabled=False)
        assert agent.schedule("deleted").write("DELETE").status_code == 204
        self._integrate(agent)

        self["inbox"] = self.api.agent(name="inbox")
        switched = self["inbox"].call("PUT", "delivery/", {"mode": "inbox"})
        self["inbox"].secret = switched.json["hmac_secret"]
        tracker = usable_integration(self.stage.engine, self["inbox"].id)
        watch = {"integration_id": tracker.id, "operation_id": "getStatus"}
        self["inbox"].schedule("unread", expression="@every 10m", watch=watch)
        personal = Api(self.stage, self.keys["personal"])
        self["no webhook"] = personal.agent(name="no webhook")
        self["halted"] = personal.agent(name="halted", schedule="@every 2h", is_active=False)
        self["halted"].post("halt/")
        assert personal.agent(name="deleted").call("DELETE").status_code == 204
        Api(self.stage, self.keys["halted"]).agent(name="halted with its organization")
        halts.halt_organization(self.stage.engine, self.halted.id)

    def _integrate(self, agent):
        tracker = usable_integration(self.stage.engine, agent.id)
        tracker.replace_secret(INTEGRATION_SECRET)
        tracker.bind(approver_ids=[self.bo.id])
        tracker.approve(by=self.bo)
        for key, watch in {
            "status": {"operation_id": "getStatus", "select": "/state"},
            "issues": {"operation_id": "listIssues", "parameters": {"project": "a b", "limit": 5}},
        }.items():
            watch = {"integration_id": tracker.id, **watch}
            self.watching = agent.schedule(key, expression="@every 5m", watch=watch)

        scheme = {"type": "apiKey", "in": "header", "name": "X-Key"}
        ids = {"name": "ids", "in": "query", "explode": False, "schema": {"type": "array"}}
        document = DOCUMENT | {
            "components": {"securitySchemes": {"token": scheme}},
            "paths": {"/things": {"get": {"operationId": "listThings", "parameters": [ids]}}},
        }
        other = IntegrationHandle(self.stage.engine, agent.id, document)
        other.publish(selected=["listThings"])
        other.enter_credential("a-key-in-a-header", type="header", header="X-Key")
        other.grant()
        other.bind(enabled=True, credential_id=other.credential_id)
        other.bind(approver_ids=[self.ada.id, self.bo.id])
        other.bind(approver_ids=[self.ada.id])
        IntegrationHandle(self.stage.engine, agent.id)

    def finish(self):
        assert self["inbox"].post("inbox/")["triggers"]

    def start_a_check(self):
        assert self.watching.call("POST", "run/").status_code == 202
