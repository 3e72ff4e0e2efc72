"""Each kind of job behind one interface, driven only as its users drive it."""

import json
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from agentcron import Scheduler
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.base.instants import parse_instant
from tests.support.agents import BOTH_SCOPES, FRESH, AgentWorld
from tests.support.console import signed_in
from tests.support.world import DAY, KEY, MINUTE, SECOND, JobHandle, reply


class Site(AgentWorld):
    uses_additions = True

    def page(self, path="/"):
        return signed_in(self).get(path)


class Kind:
    """One job. Give `once_ms` from the start, or a `cron`. It is answered `status` and `body`."""

    def __init__(self, site=None, *, once_ms=None, cron="*/5 * * * *", **fields):
        self.site = site = site or Site()
        self.status, self.body, self.got = 200, {}, []
        site.on_trigger = lambda request: self.receive(json.loads(request.body))
        self.create({"run_at": site.at(once_ms)} if once_ms else {"cron": cron}, fields)

    def receive(self, trigger):
        self.got.append(trigger)
        return reply(self.status, self.body)

    def run(self, duration_ms=0):
        self.site.run(duration_ms)

    def sleep(self, duration_ms):
        """The machine is suspended, and wakes."""
        self.site.clock.advance(duration_ms)
        self.run()

    def restart(self):
        self.site.restart_worker()

    def due(self):
        """When each trigger that arrived was due, in milliseconds from the start."""
        return [self.offset_ms(trigger["scheduled_at"]) for trigger in self.got]

    def offset_ms(self, instant):
        """To the minute, since the real time that a handler takes is added to what follows."""
        return (parse_instant(instant, "instant") - self.site.start_ms) // MINUTE * MINUTE

    def statuses(self):
        return [run["status"] for run in self.runs()]

    def state(self):
        return self.condition()["state"], self.condition()["cause"]

    def next_runs(self):
        return [self.offset_ms(instant) for instant in self.condition()["next_runs"]]

    def page(self):
        return self.site.page(f"/jobs/{self.job_id}")


class Webhook(Kind):
    """With the settings that `agentcron job create` asks for."""

    def create(self, schedule, fields):
        asked = {"catchup_window_sec": 7 * DAY // SECOND, "retry_away_sec": DAY // SECOND}
        if "retry_max_attempts" in fields:
            del asked["retry_away_sec"]
        self.job = self.site.job(schedule=schedule, **asked | fields)

    @property
    def job_id(self):
        return self.job.id

    def pause(self):
        accepted(self.job.call("POST", "/pause"))

    def resume(self):
        accepted(self.job.call("POST", "/resume"))

    def run_now(self):
        accepted(self.job.call("POST", "/run"))

    def retry(self, run):
        accepted(self.job.call("POST", f"/runs/{run['run_id']}/retry"))

    def runs(self):
        return self.job.runs()

    def condition(self):
        return accepted(self.job.call("GET", "/condition"))


class Pulling:
    """While `is_pulling`, a consumer looks into the inbox every half minute."""

    is_pulling = True

    def run(self, duration_ms=0):
        steps, rest_ms = divmod(duration_ms, 30 * SECOND) if self.is_pulling else (0, duration_ms)
        for step_ms in [30 * SECOND] * steps + [rest_ms]:
            self.site.run(step_ms)
            while self.is_pulling and (taken := self.take()):
                self.complete(taken)

    def take(self, **body):
        return next(iter(accepted(self.request_trigger(body))["triggers"]), None)

    def complete(self, taken):
        self.got.append(json.loads(taken["body"]))
        report = {"status": "succeeded" if self.status == 200 else "failed"}
        path = urlsplit(taken["complete_url"]).path
        accepted(self.site.call("POST", path, report | self.body.get("cronjob", {})))


class Inbox(Pulling, Webhook):
    def create(self, schedule, fields):
        body = {"delivery": "inbox", "schedule": schedule, **fields}
        created = accepted(self.site.call("POST", "/v1/jobs", body))
        self.job = JobHandle(self.site, {"setup_token": None, **created})
        self.job.token = created["management_token"]

    def request_trigger(self, body):
        return self.job.call("POST", "/inbox", body)


class Embedded(Kind):
    """Its handler raises unless `status` is 200."""

    def create(self, schedule, fields):
        self.restart()
        self.job_id = self.scheduler.ensure_job("k", schedule, handler="work", **fields)["job_id"]

    def restart(self):
        store, clock = self.site.store, self.site.clock
        self.scheduler = Scheduler(
            store, secret_key=KEY, clock=clock, transport=RecordingTransport()
        )
        self.scheduler.handler("work")(self.handle)

    def handle(self, trigger):
        if self.receive(trigger).status != 200:
            raise ConnectionError
        return self.body

    def run(self, duration_ms=0):
        self.scheduler.advance(timedelta(milliseconds=duration_ms))

    def pause(self):
        self.scheduler.pause("k")

    def resume(self):
        self.scheduler.resume("k")

    def run_now(self):
        self.scheduler.run_now("k")

    def retry(self, run):
        self.scheduler.retry_run("k", run["run_id"])

    def runs(self):
        return self.scheduler.runs("k", limit=200)[::-1]

    def condition(self):
        return self.scheduler.condition("k")


class Named(Kind):
    def create(self, schedule, fields):
        self.agent = self.new_agent()
        timing = {"expression": schedule["cron"]} if "cron" in schedule else schedule
        self.schedule = self.agent.schedule(**timing, **fields)

    def new_agent(self):
        return self.site.api.live_agent()

    @property
    def job_id(self):
        links = self.site.page(f"/agents/{self.agent.id}").html
        return re.search(r'/jobs/(job_\w+)">tick<', links)[1]

    def pause(self):
        accepted(self.schedule.patch(enabled=False))

    def resume(self):
        accepted(self.schedule.patch(enabled=True))

    def run_now(self):
        accepted(self.schedule.call("POST", "run/", key=FRESH))

    def retry(self, run):
        accepted(self.agent.call("POST", f"runs/{run['run_id']}/retry/", key=FRESH))

    def runs(self):
        return self.agent.runs()

    def state(self):
        """As readiness tells it, which names only what is amiss."""
        told = re.search(r"tick: (\w+), with (\w+)", str(self.agent.check("deliveries")))
        return told.groups() if told else ("fine", None)


class NamedInbox(Pulling, Named):
    def new_agent(self):
        api = self.site.api_for(self.site.member, scopes=[*BOTH_SCOPES, "agents:inbox"])
        agent = api.agent(is_active=False)
        accepted(agent.call("PUT", "delivery/", {"mode": "inbox"}))
        agent.post("activate/")
        return agent

    def request_trigger(self, body):
        return self.agent.call("POST", "inbox/", body)


def accepted(result):
    assert result.status_code < 300, result.json
    return result.json


def of_kinds(*kinds):
    return pytest.mark.parametrize("kind", kinds)


every_kind = of_kinds(Webhook, Inbox, Embedded, Named, NamedInbox)
standalone_kinds = of_kinds(Webhook, Inbox, Embedded)
pushed_kinds = of_kinds(Webhook, Embedded, Named)
inbox_kinds = of_kinds(Inbox, NamedInbox)
