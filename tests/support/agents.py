"""A World with people and keys in its store, and clients for the Agents API."""

import json
from itertools import count

from msgspec.structs import replace

from agentcron.core.access.authority import (
    API_KEYS,
    KEY_KIND,
    MEMBERS,
    ORGANIZATIONS,
    SERVICES,
    TEAMS,
    ApiKey,
    Member,
    Organization,
    Service,
    Team,
)
from agentcron.core.agents import halts
from agentcron.core.agents.agent import AGENTS
from agentcron.core.base.identifiers import digest, new_token, new_uuid
from tests.support.world import WEBHOOK_URL, World

BOTH_SCOPES = ("agents:read", "agents:manage")
CONTRACT = "2026-10-14"
FRESH = object()
"""Stands for an Idempotency-Key that has not been used."""

_TABLES = {Organization: ORGANIZATIONS, Team: TEAMS, Member: MEMBERS, Service: SERVICES}
_serials = count()


class Authority:
    """Writes authority straight to an engine's store. Each method returns the record."""

    def __init__(self, engine):
        self.engine = engine

    def organization(self, name="Acme"):
        return self._add(Organization, name=name)

    def team(self, organization, name="Renewals"):
        return self._add(Team, organization_id=organization.id, name=name)

    def member(self, organization=None, teams=(), role="manager", name="ada"):
        roles = {organization.id: role} if organization else {}
        return self._add(Member, name=name, roles=roles, team_ids=[team.id for team in teams])

    def service(self, organization, agents=(), teams=(), name="deployer"):
        grants = {"agent_ids": [a.id for a in agents], "team_ids": [t.id for t in teams]}
        return self._add(Service, organization_id=organization.id, name=name, **grants)

    def api_key(self, holder, organization=None, scopes=BOTH_SCOPES):
        """The key's text. A member's key is personal unless `organization` is given."""
        if isinstance(holder, Service):
            held = {"service_id": holder.id, "organization_id": holder.organization_id}
        else:
            held = {"member_id": holder.id, "organization_id": organization and organization.id}

        def issue(tx):
            text = new_token(KEY_KIND, tx.random)
            key = ApiKey(new_uuid(tx.random), text[:12], list(scopes), tx.now_ms, **held)
            tx.put(API_KEYS, digest(text), key)
            return text

        return self.engine.transact(issue)

    def change(self, record, **fields):
        """Such as `active=False`, or `team_ids=[]`."""
        self._replace(_TABLES[type(record)], record.id, fields)

    def change_key(self, api_key, **fields):
        self._replace(API_KEYS, digest(api_key), fields)

    def _replace(self, table, name, fields):
        self.engine.transact(lambda tx: tx.put(table, name, replace(tx.get(table, name), **fields)))

    def _add(self, kind, **fields):
        def add(tx):
            record = kind(id=new_uuid(tx.random), **fields)
            tx.put(_TABLES[kind], record.id, record)
            return record

        return self.engine.transact(add)


class AgentWorld(World):
    """The configuration gate is open. `api` holds a personal key with both scopes."""

    def __init__(self, store=None, **policy):
        super().__init__(store, **{"configuration_enabled": True, **policy})
        self.authority = Authority(self.engine)
        self.member = self.authority.member()
        self.api = self.api_for(self.member)

    def api_for(self, holder, organization=None, scopes=BOTH_SCOPES):
        """A client with a new key."""
        return Api(self, self.authority.api_key(holder, organization, scopes))

    def set_policy(self, **changes):
        """As after a restart with other settings."""
        for name, value in changes.items():
            assert hasattr(self.engine.policy, name)
            object.__setattr__(self.engine.policy, name, value)

    def reset(self, agent):
        self.engine.transact(lambda tx: halts.reset_agent(tx, tx.get(AGENTS, agent.id)))

    def fired(self, schedule_key):
        """When each trigger of that schedule was due, in ISO 8601. None is initial processing."""
        bodies = [json.loads(request.body) for request in self.triggers]
        return [b["scheduled_at"] for b in bodies if b["payload"]["schedule_key"] == schedule_key]


class Api:
    def __init__(self, world, api_key):
        self.world, self.api_key = world, api_key

    def call(self, method, path, body=None, *, key=None, etag=None, contract=None, headers=None):
        """`path` leaves out /api/v1. `key` is the Idempotency-Key, and `etag` is If-Match."""
        named = {
            "X-Api-Key": self.api_key,
            "Idempotency-Key": f"fresh-{next(_serials)}" if key is FRESH else key,
            "If-Match": etag,
            "X-API-Contract": contract,
        }
        sent = {name: value for name, value in named.items() if value is not None}
        return self.world.call(method, f"/api/v1{path}", body, headers=sent | (headers or {}))

    def request_agent(self, **fields):
        body = {"name": f"Agent {next(_serials)}", **fields}
        return self.call("POST", "/agents/", body, key=FRESH if "team_id" in fields else None)

    def agent(self, **fields):
        """With no webhook. It is active unless `is_active=False`."""
        created = self.request_agent(**fields)
        assert created.status_code == 201, created.json
        return AgentHandle(self, created.json["id"])

    def live_agent(self, **fields):
        """Active, with a verified webhook, and with no initial processing or check-in."""
        agent = self.agent(is_active=False, **fields)
        agent.connect()
        agent.post("activate/")
        return agent


class Resource:
    def __init__(self, api, path):
        self.api, self.path = api, path

    def call(self, method, suffix="", body=None, **headers):
        return self.api.call(method, self.path + suffix, body, **headers)

    def get(self, suffix=""):
        result = self.call("GET", suffix)
        assert result.status_code == 200, result.json
        return result.json

    def read(self, *fields):
        found = self.get()
        return tuple(found[field] for field in fields)

    def etag(self, suffix=""):
        return self.call("GET", suffix).headers["ETag"]


class AgentHandle(Resource):
    def __init__(self, api, agent_id):
        super().__init__(api, f"/agents/{agent_id}/")
        self.id, self.secret = agent_id, None

    def through(self, api):
        """The same agent, reached with another key."""
        return AgentHandle(api, self.id)

    def post(self, suffix):
        result = self.call("POST", suffix)
        assert result.status_code == 200, result.json
        return result.json

    def connect(self, url=WEBHOOK_URL, **fields):
        """Sets the webhook, and lets the worker challenge it."""
        result = self.call("PUT", "webhook/", {"url": url, **fields})
        assert result.status_code == 200, result.json
        self.secret = result.json.get("hmac_secret", self.secret)
        self.api.world.run()
        return result.json

    def configure(self, **fields):
        etag = self.etag("configuration/")
        return self.call("PATCH", "configuration/", fields, key=FRESH, etag=etag)

    def move(self, workspace_type, team=None):
        body = {"workspace_type": workspace_type} | ({"team_id": team.id} if team else {})
        return self.call("PATCH", "workspace/", body, key=FRESH, etag=self.etag("configuration/"))

    def request_schedule(self, schedule_key="tick", **fields):
        """Every minute, unless it has an expression or a run_at."""
        timing = {} if "run_at" in fields else {"expression": "@every 1m"}
        body = {"schedule_key": schedule_key, **timing, **fields}
        return self.call("POST", "schedules/", body, key=FRESH)

    def schedule(self, schedule_key="tick", **fields):
        created = self.request_schedule(schedule_key, **fields)
        assert created.status_code == 201, created.json
        return ScheduleHandle(self, created.json["id"])

    def schedule_keys(self):
        return [schedule["schedule_key"] for schedule in self.get("schedules/")["results"]]

    def runs(self, *fields):
        """Oldest first."""
        runs = self.get("runs/?page_size=100")["results"][::-1]
        return [tuple(run[field] for field in fields) for run in runs] if fields else runs

    def check(self, name):
        """One check of its readiness."""
        return next(check for check in self.get("readiness/")["checks"] if check["name"] == name)


class ScheduleHandle(Resource):
    def __init__(self, agent, schedule_id):
        super().__init__(agent.api, f"{agent.path}schedules/{schedule_id}/")
        self.id = schedule_id

    def write(self, method, suffix="", body=None):
        """With a new Idempotency-Key and the current ETag."""
        return self.call(method, suffix, body, key=FRESH, etag=self.etag())

    def patch(self, **fields):
        return self.write("PATCH", body=fields)
