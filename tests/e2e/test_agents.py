"""The Agents API of real processes, on every store."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from threading import Barrier
from typing import Any, NamedTuple

import pytest

from tests.support.receiver import PATIENCE_SEC
from tests.support.service import SECRET_KEY, clean_environment, eventually

RACERS = 20
CHARTER_LENGTH = 65_536


class Answer(NamedTuple):
    status: int
    body: Any
    etag: str | None
    replayed: bool


class Client:
    def __init__(self, service, api_key):
        self.service, self.api_key = service, api_key

    def call(self, method, path, body=None, *, headers=None, escaped=False):
        raw = None if body is None else json.dumps(body, ensure_ascii=escaped).encode()
        headers = {"X-Api-Key": self.api_key, **(headers or {})}
        with closing(HTTPConnection(self.service.address, timeout=PATIENCE_SEC)) as connection:
            connection.request(method, f"/api/v1{path}", raw, headers)
            response = connection.getresponse()
            replayed = response.getheader("Idempotent-Replayed") == "true"
            return Answer(
                response.status, json.load(response), response.getheader("ETag"), replayed
            )

    def inactive_agent(self, name="Scout"):
        created = self.call("POST", "/agents/", {"name": name, "is_active": False})
        return f"/agents/{created.body['id']}/"


@pytest.fixture
def api(start, store_url, monkeypatch):
    monkeypatch.setenv("API_CONFIGURATION_ENABLED", "true")
    issued = subprocess.run(
        [sys.executable, "-m", "agentcron", "admin", "key", "create", "--member", "ada", "--json"],
        env=clean_environment()
        | {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY},
        stdout=subprocess.PIPE,
        check=True,
    )
    api_key = json.loads(issued.stdout)["api_key"]
    return Client(start(settings={"AGENT_TIMER_LEAD_SEC": "0"}), api_key)


def race(clients, request):
    barrier = Barrier(RACERS)

    def run(number):
        barrier.wait(PATIENCE_SEC)
        return request(clients[number % len(clients)], number)

    with ThreadPoolExecutor(RACERS) as pool:
        return list(pool.map(run, range(RACERS)))


def test_twenty_racing_retries_get_one_answer_and_make_one_change(api, start):
    clients = [api, Client(start("api"), api.api_key)]
    schedules = api.inactive_agent() + "schedules/"

    def retried(method, path, body, headers):
        answers = race(clients, lambda client, _: client.call(method, path, body, headers=headers))
        (original,) = [answer for answer in answers if not answer.replayed]
        assert [answer._replace(replayed=False) for answer in answers] == [original] * RACERS
        return original

    body = {"schedule_key": "daily", "expression": "@daily"}
    created = retried("POST", schedules, body, {"Idempotency-Key": "create"})
    path = f"{schedules}{created.body['id']}/"
    headers = {"Idempotency-Key": "edit", "If-Match": created.etag}
    edited = retried("PATCH", path, {"name": "Edited"}, headers)
    assert (created.status, edited.status, edited.body["revision"]) == (201, 200, 2)
    assert api.call("GET", schedules).body == {"results": [edited.body]}

    def rival_edit(client, number):
        headers = {"Idempotency-Key": f"rival-{number}", "If-Match": edited.etag}
        return client.call("PATCH", path, {"name": f"Rival {number}"}, headers=headers).status

    assert sorted(race(clients, rival_edit)) == [200] + [412] * (RACERS - 1)


def test_a_named_schedule_fires_a_signed_trigger(api, receiver):
    agent = api.inactive_agent()
    secret = api.call("PUT", agent + "webhook/", {"url": receiver.url}).body["hmac_secret"]
    eventually(lambda: api.call("GET", agent + "webhook/").body["receiving"])
    api.call("POST", agent + "activate/")

    def create_timer():
        """Refused, and so tried again, if a busy machine lets its target pass."""
        body = {"schedule_key": "soon", "instruction": "Wake up.", **api.service.soon(2000)}
        answer = api.call("POST", agent + "schedules/", body, headers={"Idempotency-Key": "k"})
        return answer.status == 201 and answer.body

    timer = eventually(create_timer)
    trigger = receiver.next_trigger()
    assert trigger.is_signed_with(secret)
    assert trigger.body["scheduled_at"] == timer["run_at"]
    payload = trigger.body["payload"]
    assert (payload["schedule_id"], payload["instruction"]) == (timer["id"], "Wake up.")
    eventually(lambda: api.call("GET", agent + "runs/?status=succeeded").body["results"])
    assert api.call("GET", f"{agent}schedules/{timer['id']}/").body["enabled"] is False


def test_a_full_charter_fits_in_any_script(api):
    for character, escaped in [("a", False), ("語", False), ("語", True), ("𠮷", False)]:
        path = api.inactive_agent(character * 254 + str(escaped)[0])
        body, headers = {"charter": character * CHARTER_LENGTH}, {"Idempotency-Key": path}
        for replayed in (False, True):
            answer = api.call("PATCH", path, body, headers=headers, escaped=escaped)
            assert (answer.status, answer.replayed) == (200, replayed)
        assert api.call("GET", path).body["charter"] == body["charter"]

    # Escaped, an astral character takes 12 bytes, so a full charter is over the request limit.
    refused = api.call("PATCH", path, {"charter": "𠮷" * CHARTER_LENGTH}, escaped=True)
    assert (refused.status, refused.body["error"]) == (413, "payload_too_large")
