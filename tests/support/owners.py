"""A World whose members have keys and are granted targets."""

from agentcron.core.management.declaring_targets import declare_target, set_grant
from agentcron.core.worker.outlets import Outlets
from agentcron.core.worker.worker import Worker
from agentcron.entrypoints.config.target_recipes import build_recipe
from tests.support.agents import BOTH_SCOPES, AgentWorld

HOOK_URL = "http://10.1.2.3:9000/private-path"
SOON, HOURLY = {"delay_sec": 5}, {"interval_sec": 3600}


def declare(world, name, *member_ids, **fields):
    """Returns a new webhook's secret."""
    recipe = build_recipe({}, **(fields or {"webhook": HOOK_URL}))
    _, secret = declare_target(world.engine, name, recipe)
    for member_id in member_ids:
        grant(world, name, member_id)
    return secret


def grant(world, name, member_id, granted=True):
    world.engine.transact(lambda tx: set_grant(tx, name, member_id, granted=granted))


def serve_targets(world):
    """Give the world a worker that also sends to declared addresses."""
    world.worker = Worker(world.engine, Outlets(world.transport, trusted=world.transport))


class OwnerWorld(AgentWorld):
    """`ada` is granted the webhook target "hook", whose secret is `secret`."""

    uses_additions = True

    def __init__(self, store=None, **policy):
        super().__init__(store, **policy)
        self.ada = Owner(self, self.api.api_key)
        self.secret = declare(self, "hook", self.member.id)

    def restart_worker(self):
        super().restart_worker()
        serve_targets(self)

    def owner(self, holder, organization=None, scopes=BOTH_SCOPES):
        return Owner(self, self.authority.api_key(holder, organization, scopes))


class Owner:
    def __init__(self, world, api_key):
        self.world, self.api_key = world, api_key

    def call(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.world.call(method, path, body, headers={"X-Api-Key": self.api_key, **headers})

    def put(self, key, schedule=HOURLY, target="hook", **fields):
        body = {"schedule": schedule, "target": target, **fields}
        return self.call("PUT", f"/v1/jobs/by-key/{key}", body)

    def job(self, key, *more, **fields):
        """The path of a new job."""
        created = self.put(key, *more, **fields)
        assert created.status_code == 201, created.json
        return f"/v1/jobs/{created.json['job_id']}"

    def listed(self, name, query=""):
        """Every page of `jobs` or `runs`."""
        items, cursor = [], ""
        while cursor is not None:
            page = self.call("GET", f"/v1/{name}?{query}&cursor={cursor}")
            assert page.status_code == 200, page.json
            items, cursor = items + page.json[name], page.json["next_cursor"]
        return items

    def keys(self, query="", name="jobs"):
        return sorted(item.get("key", "") for item in self.listed(name, query))

    def bulk(self, action, label):
        return self.call("POST", "/v1/jobs/bulk", {"action": action, "label": label}).json["count"]

    def resend(self, **filters):
        return self.call("POST", "/v1/runs/retry", filters).json

    def adopt(self, token, **fields):
        return self.call("POST", "/v1/jobs/adopt", {"management_token": token, **fields})
