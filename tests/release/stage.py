"""The world in which a fixture is made and later opened. A URL's path says how it answers."""

import json
from pathlib import Path
from random import Random

from agentcron.core.maintenance.export_format import ExportReader
from agentcron.core.maintenance.importing import import_store
from agentcron.core.ports.store import Record, Store
from tests.support.owners import serve_targets
from tests.support.world import World, echo, reply

FIXTURES = Path(__file__).with_name("fixtures")
RECEIVER = "https://agent.example"
METRICS_TOKEN = "metrics-token-for-tests"
ETAG = '"state-1"'
AGENT_SERVER = "http://10.1.2.3:9000"
FEED_URL = "https://blog.example/feed.json"

_NO_ECHO = {"deaf": reply(), "unreachable": reply(None, failure="connection_error")}
_REPLIES = {
    "ok": reply(200, {"thanks": True}),
    "broken": reply(500, b"It broke."),
    "gone": reply(410),
    "slow": reply(202),
    "steering": reply(200, {"cronjob": {"next_in_sec": 1800, "note": "Page 3 is next."}}),
    "eager": reply(200, {"cronjob": {"next_in_sec": 60}}),
    "stopping": reply(200, {"cronjob": {"stop": True}}),
    "confused": reply(200, {"cronjob": {"next_in_sec": "soon"}}),
}
_TASK = {"id": "task-1", "contextId": "talk-1", "status": {"state": "TASK_STATE_WORKING"}}
_AGENTS_REPLIES = {
    "broken": _REPLIES["broken"],
    "priced": reply(200, {"text": "Done.", "usd": 0.25}),
    "a2a": reply(200, {"result": {"task": _TASK}}),
    "completions": reply(
        200,
        {
            "choices": [{"message": {"content": "All is well."}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 90, "completion_tokens": 10},
        },
    ),
}


class Stage(World):
    uses_additions = True

    def __init__(self, store):
        super().__init__(
            store,
            configuration_enabled=True,
            admission_enabled=True,
            alerts_enabled=True,
            metrics_token=METRICS_TOKEN,
        )
        self.checks, self.hangs = [], False
        self.agents_got, self.feed = [], ["first"]
        self.on_challenge = lambda it: _NO_ECHO.get(it.url.rpartition("/")[2]) or echo(it)
        self.on_trigger = lambda it: _REPLIES.get(it.url.rpartition("/")[2], reply())

    def restart_worker(self):
        super().restart_worker()
        serve_targets(self)

    def triggers_of(self, job_id):
        return [it for it in self.triggers if json.loads(it.body)["job_id"] == job_id]

    def _receive(self, request):
        if self.hangs:
            return None
        if request.url.startswith(AGENT_SERVER):
            self.agents_got.append(request)
            return _AGENTS_REPLIES.get(request.url.rpartition("/")[2], reply(200, b"Done."))
        if request.url == FEED_URL:
            items = [{"id": title, "title": title} for title in self.feed]
            return reply(200, {"version": "https://jsonfeed.org/version/1.1", "items": items})
        if request.method == "POST":
            return super()._receive(request)
        self.checks.append(request)
        if "/issues" in request.url:
            return reply(503)
        if request.headers.get("If-None-Match") == ETAG:
            return reply(304)
        return reply(200, {"state": "green"}, headers={"etag": ETAG})


def resumed(store, known):
    """This release, started on a fixture's store at the moment when that was taken."""
    stage = Stage(store)
    stage.engine.random.seed(2)  # The seed that made the fixture would make its ids again.
    stage.clock.set(known["now_ms"])
    stage.restart_worker()
    return stage


def fill_from_export(store, path):
    with path.open("rb") as file:
        import_store(store, ExportReader(file.readline), Random(0), lambda *_: None)
    return store


class OwnStore:
    """Only the public port of a store, as a user's own adapter has it."""

    def __init__(self, store):
        for name in vars(Store):
            if not name.startswith("_"):
                setattr(self, name, getattr(store, name))


def bodies_of(store):
    return "\n".join(row.body for row in store.dump() if isinstance(row, Record))


def formats_in(store):
    return {json.loads(row.body)["format"] for row in store.dump() if isinstance(row, Record)}
