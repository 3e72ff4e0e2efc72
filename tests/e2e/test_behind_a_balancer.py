"""What a load balancer needs of the API."""

from contextlib import closing
from http.client import HTTPConnection
from select import select

import pytest

from tests.support.receiver import PATIENCE_SEC
from tests.support.service import eventually

pytestmark = pytest.mark.integration


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/agentcron.db"


def ask(connection):
    connection.request("GET", "/llms.txt")
    assert connection.getresponse().read()


def test_an_idle_connection_is_kept_for_as_long_as_is_set_and_delays_no_stop(start):
    usual, brief = start("api"), start("api", settings={"KEEP_ALIVE_SEC": "4"})
    with (
        closing(HTTPConnection(usual.address, timeout=PATIENCE_SEC)) as kept,
        closing(HTTPConnection(brief.address, timeout=PATIENCE_SEC)) as dropped,
    ):
        ask(kept)
        ask(dropped)
        assert dropped.sock.recv(1) == b""
        assert select([kept.sock], [], [], 0)[0] == []
        ask(kept)
        assert usual.stop() == 0


def test_any_of_several_processes_can_serve(start):
    service = start(settings={"API_PROCESSES": "2"})
    both = eventually(lambda: len(found := service.child("api").children()) == 2 and found)
    for frozen in both:
        frozen.suspend()
        eventually(lambda frozen=frozen: frozen.status() == "stopped")
        service.call("GET", "/status")
        frozen.resume()
    assert service.stop() == 0
