"""The official Python client cancels a waiting take_trigger, with two API processes running."""

import asyncio
import json

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from tests.support.receiver import PATIENCE_SEC
from tests.support.service import Service


class Consumer:
    """A client behind a load balancer, which sends its cancels to the second process."""

    def __init__(self, first, second):
        self._second_url = httpx2.URL(f"http://{second.address}/mcp")
        self.has_asked, self.is_answered = asyncio.Event(), asyncio.Event()
        hooks = {"request": [self._on_request], "response": [self._on_response]}
        self.http = httpx2.AsyncClient(event_hooks=hooks, timeout=60, trust_env=False)
        transport = streamable_http_client(f"http://{first.address}/mcp", http_client=self.http)
        self.client = mcp.Client(transport, mode="legacy")

    async def start_taking(self, owner):
        taking = asyncio.create_task(
            self.client.call_tool("take_trigger", owner | {"wait_sec": 30})
        )
        await self.has_asked.wait()
        return taking

    async def _on_request(self, request):
        if b"notifications/cancelled" in request.content:
            request.url = self._second_url
        elif b"take_trigger" in request.content:
            self.request_id = json.loads(request.content)["id"]
            self.has_asked.set()

    async def _on_response(self, response):
        if b"take_trigger" in response.request.content:
            self.is_answered.set()


def test_a_cancelled_wait_ends_and_another_client_gets_the_first_attempt(tmp_path):
    async def consume(owner):
        quitter, other = Consumer(first, second), Consumer(first, second)
        async with quitter.http, other.http, quitter.client, other.client:
            cancelled, taking = await quitter.start_taking(owner), await other.start_taking(owner)
            assert quitter.request_id == other.request_id
            cancelled.cancel()
            await asyncio.wait_for(quitter.is_answered.wait(), min(PATIENCE_SEC, 20))
            await quitter.client.call_tool("run_job", owner)
            return json.loads((await taking).content[0].text)

    store_url = f"sqlite:///{tmp_path}/store.db"
    with Service("serve", store_url, tmp_path) as first:
        first.wait_until_ready()
        with Service("serve", store_url, tmp_path) as second:
            second.wait_until_ready()
            job = {"delivery": "inbox", "schedule": {"delay_sec": 3600}}
            made = httpx2.post(f"http://{first.address}/v1/jobs", json=job, trust_env=False).json()
            owner = {name: made[name] for name in ("job_id", "management_token")}
            [leased] = asyncio.run(consume(owner))["triggers"]
    assert json.loads(leased["body"])["attempt"] == 1
