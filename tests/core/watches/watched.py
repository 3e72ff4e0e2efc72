"""A named schedule that watches an API, which a test plays."""

import json
from hashlib import sha256

from tests.core.subjects import NamedSubject
from tests.support.agents import BOTH_SCOPES, AgentWorld
from tests.support.integrations import usable_integration
from tests.support.world import reply


class WatchWorld(AgentWorld):
    """The API serves `document` with an ETag, unless `on_check` is replaced."""

    uses_additions = True

    def __init__(self, **policy):
        super().__init__(**policy)
        self.organization = self.authority.organization()
        self.member = self.authority.member(self.organization)
        self.document, self.checks, self.on_check = {"state": "A"}, [], self.serve

    def serve(self, request):
        body = self.document
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        etag = f'W/"{sha256(body).hexdigest()[:8]}"'
        if request.headers.get("If-None-Match") == etag:
            return reply(304)
        return reply(200, body, headers={"etag": etag})

    def _receive(self, request):
        if request.method == "POST":
            return super()._receive(request)
        self.checks.append(request)
        return self.on_check(request)


class Watched(NamedSubject):
    def __init__(self, world=None, *, select="/state", once=None, inbox=False, **fields):
        self.world = world = world or WatchWorld()
        api = world.api_for(world.member, world.organization, [*BOTH_SCOPES, "agents:inbox"])
        self.agent = api.live_agent()
        if inbox:
            self.switch("inbox")
        self.integration = usable_integration(world.engine, self.agent.id)
        self.watch = {
            "integration_id": self.integration.id,
            "operation_id": "getStatus",
            "parameters": {},
            "select": select,
        }
        timing = {"run_at": self.at(once)} if once else {}
        self.handle = self.agent.schedule(watch=self.watch, **timing, **fields)
        self.runs, self.request_edit = self.agent.runs, self.handle.patch

    def show(self, *states):
        """The API shows each in turn, for one minute and so for one check."""
        for state in states:
            self.world.document = state if isinstance(state, bytes) else {"state": state}
            self.world.run(60_000)

    def told(self):
        """The `watch` of each trigger that left."""
        return [payload.get("watch") for payload in self.world.sent("payload")]

    def values(self):
        return [watch["value"] for watch in self.told()]

    def saved(self):
        return self.handle.read("wakeups_saved")[0]

    def hold_check(self, second):
        """Runs up to the check at that second, and returns it unanswered."""
        self.until(second - 1)
        self.world.on_check = lambda _: None
        self.world.tick(1000)
        self.world.on_check = self.world.serve
        return self.world.checks[-1]

    def release(self, request):
        self.world.transport.finish(request, self.world.serve(request))
        self.world.run()
