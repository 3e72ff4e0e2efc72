"""What a member does with targets, watches and caps before a fixture is taken."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from agentcron.core.access import administration as admin
from agentcron.core.access.api_keys import issue_key
from agentcron.core.access.operator import operator_key
from agentcron.core.agents.schedules import REMEMBERED_DELETIONS
from agentcron.core.console import unsent_forms
from agentcron.core.management.file_marks import set_mark
from tests.release.stage import AGENT_SERVER, FEED_URL
from tests.support.agents import Api
from tests.support.console import signed_in
from tests.support.owners import HOURLY, SOON, Owner, declare
from tests.support.world import SECOND

AGENT_TOKEN = "the agent's token"
PRICED_PRESET = """
request.body = "{{prompt}}"
answer = { format = "json", text = "text", usage = { cost_usd = "usd" } }
"""
EVERY_FIELD = {
    "prompt": "Grüße: what is new?",
    "payload": {"depth": 2},
    "labels": {"team": "renewals"},
    "then": "hook",
    "on_failure": "hook",
    "timeout_sec": 600,
    "max_tokens_per_day": 100_000,
    "active_hours": "00:00-23:00",
    "skip_holidays": "DE",
    "skip_dates": ["2029-12-24"],
}
TIMETABLES = {
    "phrase": {"phrase": "every other Friday at 9", "timezone": "Europe/Berlin"},
    "rule": {"rrule": "FREQ=YEARLY;BYMONTH=6;BYMONTHDAY=1;BYHOUR=9", "timezone": "Asia/Tokyo"},
    "business day": {"cron": "0 17 LW 6 *"},
}


class OwnedJobs(dict):
    """Paths, by key."""

    def __init__(self, stage):
        self.stage, self.do = stage, stage.engine.transact
        self.member = self.do(lambda tx: admin.create_member(tx, "dee"))
        self.owner = Owner(stage, self.do(lambda tx: issue_key(tx, self.member).plain))
        self.known = {"api_key": self.owner.api_key, "operator_key": self.do(operator_key)}

    def add(self, key, schedule, target, **fields):
        self[key] = self.owner.job(key, schedule, target, **fields)

    def act(self, method, path, body=None):
        result = self.owner.call(method, path, body)
        assert result.status_code < 300, result.json
        return result.json

    def declare(self, name, **fields):
        return declare(self.stage, name, self.member.id, **fields)

    def begin(self):
        self.known["secret"] = self.declare("hook", webhook=f"{AGENT_SERVER}/hook")
        self.declare(
            "llm", preset="openai", url=AGENT_SERVER, model="small", max_tokens_per_day=1_000_000
        )
        bearer = {"Authorization": f"Bearer {AGENT_TOKEN}"}
        self.declare("bot", url=f"{AGENT_SERVER}/{{{{session}}}}", headers=bearer)
        with TemporaryDirectory() as folder, chdir(folder):
            Path("priced.toml").write_text(PRICED_PRESET)
            self.declare("priced", preset="./priced.toml", url=f"{AGENT_SERVER}/priced")
        self.declare("broken", url=f"{AGENT_SERVER}/broken")
        self.declare("a2a", preset="a2a", url=f"{AGENT_SERVER}/a2a")
        self.declare("say", command=["/bin/echo", "{{prompt}}"], cwd="/")
        self.declare("phone", notify="ntfys://ntfy.example/alerts")

        self.add("every field", {"cron": "*/10 * * * *", "timezone": "UTC"}, "llm", **EVERY_FIELD)
        self.add("conversation", {"interval_sec": 600}, "bot", session="keep", prompt="Go on.")
        self.add("capped", {"interval_sec": 300}, "llm", max_tokens_per_day=1)
        self.add("priced", SOON, "priced", max_cost_usd_per_day=5)
        self.add("failed", SOON, "broken", on_failure="hook")
        self.add("feed", {"interval_sec": 300}, "hook", watch={"url": FEED_URL})
        for key, schedule in TIMETABLES.items():
            self.add(key, schedule, "hook")
        self.add("command", {"cron": "0 0 1 6 *"}, "say", then="phone")
        self.act("POST", f"{self['feed']}/run")
        self.stage.run(10 * SECOND)
        self.stage.feed.append("second")

        arguments = {"name": "call Sam", "when": "in 3 days", "prompt": "Call Sam."}
        call = {"name": "schedule_job", "arguments": arguments}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        assert not self.act("POST", "/mcp?to=hook", rpc)["result"].get("isError")
        self.do(lambda tx: set_mark(tx, self.member.id, "job feed", "jobs.toml", "as it was"))
        agent = Api(self.stage, self.owner.api_key).agent(name="forgetful", is_active=False)
        for number in range(REMEMBERED_DELETIONS + 1):
            assert agent.schedule(f"once-{number}").write("DELETE").status_code == 204

    def finish(self):
        """All that is short-lived."""
        self.add("working", HOURLY, "a2a")
        self.act("POST", f"{self['working']}/run")
        self.stage.run(SECOND)

    def leave_waiting(self):
        self.act("POST", "/v1/runs/retry", {"status": "failed"})
        span = {"since": "2024-01-01T00:00:00Z", "until": "2026-01-01T00:00:00Z"}
        self.act("POST", f"{self['business day']}/backfill", span)
        [token] = signed_in(self.stage, self.member).cookies.values()
        self.do(lambda tx: unsent_forms.keep(tx, token, "/jobs/new", [["prompt", "Half a tho"]]))
