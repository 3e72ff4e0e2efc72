"""One face for a job and a named schedule, so that a rule is tested once for both.

Times are whole seconds from the start of the world.
"""

import json

from agentcron.core.base.instants import parse_instant
from tests.support.agents import BOTH_SCOPES, AgentWorld
from tests.support.world import PUBLIC_URL, SECOND, JobHandle, reply


def new_world():
    world = AgentWorld()
    world.uses_additions = True
    return world


def directive(status=200, **fields):
    return reply(status, {"cronjob": fields})


class Subject:
    def answer(self, *replies):
        """In turn, and the last one from then on."""
        queue = list(replies)
        self.world.on_trigger = lambda _: queue.pop(0) if len(queue) > 1 else queue[0]

    def until(self, second):
        self.world.worker.run_until(self.world.start_ms + second * SECOND)

    def at(self, second):
        return self.world.at(second * SECOND)

    def second(self, instant):
        return instant and (parse_instant(instant, "instant") - self.world.start_ms) / SECOND

    def fired(self):
        """When each run that was sent was due."""
        return [self.second(at) for at in dict.fromkeys(self.world.sent("scheduled_at"))]

    def next(self):
        return self.second(self.handle.read("next_run_at")[0])

    def endings(self):
        return self.runs("status", "final_reason")

    def complete(self, url=None, status="succeeded", **fields):
        url = url or self.world.sent("complete_url")[-1]
        result = self.post(url, {"status": status, **fields})
        assert result.status_code == 200, result.json
        return result.json

    def post(self, url, body):
        return self.world.call("POST", url.removeprefix(PUBLIC_URL), body)

    def take(self, **fields):
        result = self.request_trigger(fields)
        assert result.status_code == 200, result.json
        leases = result.json["triggers"]
        return {**leases[0], "trigger": json.loads(leases[0]["body"])} if leases else None

    def edit(self, **fields):
        result = self.request_edit(**fields)
        assert result.status_code == 200, result.json


class JobSubject(Subject):
    def __init__(self, world, every=60, once=None, inbox=False, **fields):
        self.world = world
        fields["schedule"] = {"delay_sec": once} if once else {"interval_sec": every}
        if inbox:
            created = world.call("POST", "/v1/jobs", {"delivery": "inbox", **fields}).json
            self.handle = JobHandle(world, {"setup_token": None, **created})
            self.handle.token = created["management_token"]
            self.secret = created["hmac_secret"]
        else:
            self.handle = world.job(**fields)
        self.runs, self.detail = self.handle.runs, self.handle.detail

    def is_on(self):
        return self.handle.read("status") == ("active",)

    def pause(self):
        assert self.handle.call("POST", "/pause").status_code == 200

    def resume(self):
        assert self.handle.call("POST", "/resume").status_code == 200

    def delete(self):
        assert self.handle.call("DELETE").status_code == 200

    def run_now(self):
        return self.handle.call("POST", "/run")

    def retry(self, index=0):
        return self.handle.call("POST", f"/runs/{self.runs()[index]['run_id']}/retry")

    def request_edit(self, **fields):
        return self.handle.call("PATCH", "/settings", fields)

    def request_trigger(self, body):
        return self.handle.call("POST", "/inbox", body)


class NamedSubject(Subject):
    """Pausing it deactivates its agent."""

    def __init__(self, world, every=60, once=None, inbox=False, **fields):
        self.world = world
        api = world.api_for(world.member, scopes=[*BOTH_SCOPES, "agents:inbox"])
        self.agent = api.agent(is_active=False)
        if inbox:
            self.secret = self.switch("inbox")["hmac_secret"]
        else:
            self.agent.connect()
        self.resume()
        timing = {"run_at": self.at(once)} if once else {"expression": f"@every {every}s"}
        self.handle = self.agent.schedule(**timing, **fields)
        self.runs, self.request_edit = self.agent.runs, self.handle.patch

    def detail(self, index=0):
        return self.agent.get(f"runs/{self.runs()[index]['run_id']}/")

    def is_on(self):
        return self.handle.read("enabled")[0]

    def pause(self):
        self.agent.post("deactivate/")

    def resume(self):
        self.agent.post("activate/")

    def delete(self):
        assert self.handle.write("DELETE").status_code == 204

    def switch(self, mode):
        return self.agent.call("PUT", "delivery/", {"mode": mode}).json

    def run_now(self):
        return self.handle.call("POST", "run/")

    def retry(self, index=0):
        return self.agent.call("POST", f"runs/{self.runs()[index]['run_id']}/retry/")

    def request_trigger(self, body):
        return self.agent.call("POST", "inbox/", body)
