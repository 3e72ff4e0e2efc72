import socket
from contextlib import closing

import pytest

from agentcron.adapters.storage.redis import RedisStore
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, StoreUnavailable
from tests.adapters.storage.server_suite import RECORD
from tests.support.servers import Certificates, RedisServer

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    with RedisServer(directory, tls=Certificates(directory, "redis.test")) as server:
        yield server


@pytest.fixture
def two_addresses(monkeypatch):
    look_up = socket.getaddrinfo

    def look_up_both(host, *rest, **options):
        hosts = ["127.0.0.2", "127.0.0.1"] if host.endswith(".test") else [host]
        return [found for it in hosts for found in look_up(it, *rest, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up_both)


def check_it_works(url, **options):
    with closing(RedisStore(url, **options)) as store:
        large = RECORD._replace(body="x" * 100_000)  # Several TLS records.
        assert store.commit([Change(put=[large])]) == [True]
        assert store.get([RECORD.key]) == {RECORD.key: large}


def test_a_trusted_server_is_used_over_one_connection(server):
    url = server.fresh_url()
    before = server.call("INFO")["total_connections_received"]
    check_it_works(url)
    # One to open the store, one to use it and one to ask.
    assert server.call("INFO")["total_connections_received"] == before + 3


def test_another_authority_is_refused(server, tmp_path):
    url = server.fresh_url().partition("?")[0]
    for query in ("", Certificates(tmp_path).query):
        with pytest.raises(CannotStart, match=r"not trusted.*ssl_ca_certs"):
            RedisStore(f"{url}?{query}")


def test_the_certificate_must_be_for_the_name_and_not_just_the_address(server, two_addresses):
    with pytest.raises(CannotStart, match="not trusted for this host name"):
        RedisStore(server.fresh_url().replace("127.0.0.1", "other.test"))


def test_it_is_reached_past_a_silent_address(server, two_addresses):
    with socket.create_server(("127.0.0.2", server.port)):
        check_it_works(server.fresh_url().replace("127.0.0.1", "redis.test"), deadline_ms=2000)


def test_a_missing_file_is_named(server):
    with pytest.raises(CannotStart, match=r"file .* is missing"):
        RedisStore(f"{server.fresh_url()}.absent")


def test_a_client_certificate_is_shown_if_the_url_names_one(tmp_path):
    tls = Certificates(tmp_path)
    trusting = tls.query
    tls.query += f"&ssl_certfile={tls.file}&ssl_keyfile={tls.file}"
    with RedisServer(tmp_path, tls=tls, tls_auth_clients="yes") as server:
        check_it_works(url := server.fresh_url())
        with pytest.raises(StoreUnavailable, match="client certificate"):
            RedisStore(url.replace(tls.query, trusting))
