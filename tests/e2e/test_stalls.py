"""Clients that stall, and a log that nobody reads, hold nothing up."""

import json
import re
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from agentcron.client import Client
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import SECRET_KEY, clean_environment

pytestmark = pytest.mark.integration

POST = b"POST /v1/jobs HTTP/1.1\r\nHost: here\r\n"
UNFINISHED = [
    POST + b"X-Half",
    POST + b"Content-Length: 100\r\n\r\n{",
    POST + b"Transfer-Encoding: chunked\r\n\r\n9\r\n{",
]


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/agentcron.db"


def test_stalled_clients_delay_nobody_and_are_dropped(start):
    api = start("api")
    host, port = api.address.split(":")
    with ExitStack() as opened:

        def begin(request):
            client = opened.enter_context(socket.create_connection((host, int(port)), PATIENCE_SEC))
            client.sendall(request)
            return client

        stalled = [begin(request) for request in UNFINISHED * 40]
        silent = [begin(b"") for _ in range(40)]
        trickle = begin(POST + b"X-Slow: ")

        api.call("GET", "/status")
        assert select.select([*stalled, *silent], [], [], 0)[0] == []

        while not select.select([trickle], [], [], 0.5)[0]:
            trickle.sendall(b"a")
        for client in [trickle, *stalled]:
            response = HTTPResponse(client)
            response.begin()
            assert (response.status, json.load(response)["error"]) == (408, "invalid_request")
            assert client.recv(1) == b""
        assert {client.recv(1) for client in silent} == {b""}
        api.call("GET", "/status")  # While they have yet to hang up.
    assert "error" not in {json.loads(line)["level"] for line in api.log.splitlines()}


def test_a_service_whose_log_is_full_from_the_start_works_and_stops(store_url):
    unread, log = socket.socketpair()
    with suppress(BlockingIOError):
        while True:
            log.send(b"\n" * 1024, socket.MSG_DONTWAIT)
    variables = {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
    command = [sys.executable, "-m", "agentcron", "serve", "--bind", "0"]
    with (
        unread,
        log,
        subprocess.Popen(
            command, env=clean_environment() | variables, stdout=subprocess.PIPE, stderr=log
        ) as serve,
    ):
        try:
            client = Client(re.search(r"http://\S+", serve.stdout.readline().decode())[0])
            issued = client.create_inbox_job({"interval_sec": 86_400})
            job = client.job(issued["job_id"], issued["management_token"])
            job.run_now()
            assert job.take(wait_sec=30)
        finally:
            serve.terminate()
        assert serve.wait(PATIENCE_SEC) == 0
