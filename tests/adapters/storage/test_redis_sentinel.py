import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import pytest

from agentcron import Scheduler
from agentcron.adapters.storage.redis import RedisStore
from agentcron.adapters.storage.urls import open_store
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, Record, StoreUnavailable
from tests.adapters.storage.server_suite import RECORD, told
from tests.e2e.test_doctor import doctor
from tests.support.replicated import PRIMARY_NAME, ReplicatedRedis
from tests.support.servers import Certificates, SentinelServer
from tests.support.service import SECRET_KEY, eventually

pytestmark = pytest.mark.integration

SENTINEL_PASSWORD = "s3ntinel+/="
LOGIN = f"sentinel_password={SENTINEL_PASSWORD}"
NEVER_MS = 600_000


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """With TLS and passwords throughout."""
    directory = tmp_path_factory.mktemp("sentinel")
    with ReplicatedRedis(
        directory,
        replicas=1,
        sentinels=1,
        down_after_ms=NEVER_MS,
        sentinel_password=SENTINEL_PASSWORD,
        tls=Certificates(directory),
    ) as servers:
        yield servers


def can_write(store, record=RECORD):
    with suppress(StoreUnavailable):
        return store.commit([Change(put=[record])]) == [True]


def test_the_url_alone_leads_to_the_primary_and_its_database(guarded, caplog):
    with closing(open_store(guarded.url(LOGIN, database=3))) as store:
        assert can_write(store)
    assert "db3" in guarded.replicas[0].call("INFO")
    assert caplog.records == []


def test_a_silent_sentinel_is_passed_over_and_then_asked_last(guarded):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = guarded.url(LOGIN).replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        with closing(RedisStore(url, deadline_ms=2000)) as store:
            assert can_write(store)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_sentinels_user_needs_only_the_permissions_that_it_is_told(guarded):
    (sentinel,) = guarded.sentinels
    url = guarded.url("sentinel_username=user", "sentinel_password=own")
    sentinel.call("ACL", "SETUSER", "user", "on", ">own")
    with pytest.raises(CannotStart, match="permissions") as refusal:
        open_store(url)
    sentinel.call("ACL", "SETUSER", "user", *re.findall(r"\+[\w|]+", str(refusal.value)))
    with closing(open_store(url)) as store:
        assert can_write(store)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (SENTINEL_PASSWORD, "hunter2", "Sentinel refused the login"),
        (LOGIN, "", "Sentinel refused the login"),
        ("://:", "://:hunter2", "Redis refused the user name or password"),
        (f"/{PRIMARY_NAME}/", "/hunter2/", "no primary of that name"),
        ("ssl_ca_certs=", "client_name=", "certificate is not trusted"),
    ],
)
def test_a_mistake_is_named_and_not_shown(guarded, right, wrong, message):
    with pytest.raises(CannotStart, match=message) as refusal:
        open_store(guarded.url(LOGIN).replace(right, wrong))
    assert "hunter2" not in told(refusal.value)


def test_a_servers_port_in_place_of_a_sentinels_is_named(guarded):
    url = guarded.url(f"sentinel_password={guarded.primary.password}")
    with pytest.raises(CannotStart, match="where it needs a Sentinel"):
        open_store(url.replace(f":{guarded.sentinels[0].port}/", f":{guarded.primary.port}/"))


def test_the_settings_of_the_primary_and_of_each_replica_are_checked(guarded):
    url, (replica,) = guarded.url(LOGIN, database=4), guarded.replicas
    Scheduler(url, secret_key=SECRET_KEY)
    try:
        replica.call("CONFIG", "SET", "appendfsync", "everysec")
        found = doctor(url)[1]
        assert found["store"].startswith("ok")
        assert found["durability"].startswith(f"warning: On the replica 127.0.0.1:{replica.port}")
        guarded.primary.call("CONFIG", "SET", "appendfsync", "everysec")
        with pytest.raises(CannotStart, match="Set appendfsync to always"):
            open_store(url)
    finally:
        for server in (guarded.primary, replica):
            server.call("CONFIG", "SET", "appendfsync", "always")


def test_a_switch_while_the_old_primary_still_answers_loses_nothing(tmp_path):
    def write_until_done():
        acknowledged = []
        while not done.wait(0.002):
            record = Record(("p", f"{len(acknowledged):06}"), "v", "")
            if can_write(store, record):
                acknowledged.append(record)
        return acknowledged

    done = Event()
    with (
        ReplicatedRedis(tmp_path, sentinels=1, down_after_ms=NEVER_MS) as servers,
        closing(RedisStore(servers.url(), deadline_ms=2000)) as store,
        ThreadPoolExecutor() as threads,
    ):
        writing = threads.submit(write_until_done)
        try:
            servers.sentinels[0].call("SENTINEL", "FAILOVER", PRIMARY_NAME)
            servers.promote()
            later = RECORD._replace(key=("later", ""))
            eventually(lambda: can_write(store, later) and has(servers.primary, later))
        finally:
            done.set()
        acknowledged = writing.result()
        assert acknowledged
        with closing(RedisStore(servers.url("replicas=1"))) as reader:
            assert reader.scan("p", limit=len(acknowledged)) == acknowledged


def has(server, record):
    return server.call("HEXISTS", "agentcron:bodies", "\0".join(record.key))


@pytest.mark.parametrize("replicas", [0, 1])
def test_a_demoted_primary_is_not_read_even_if_a_sentinel_still_names_it(tmp_path, replicas):
    with ReplicatedRedis(tmp_path, replicas=1, sentinels=1, down_after_ms=NEVER_MS) as servers:
        old, (new,), (stale,) = servers.primary, servers.replicas, servers.sentinels
        informed = SentinelServer(tmp_path)
        informed.configuration = stale.configuration.replace(str(old.port), str(new.port))
        url = servers.url(f"replicas={replicas}")
        url = url.replace(f":{stale.port}/", f":{stale.port},127.0.0.1:{informed.port}/")
        with closing(RedisStore(url)) as store:
            assert can_write(store)
            new.call("REPLICAOF", "NO", "ONE")
            old.call("REPLICAOF", "127.0.0.1", new.port)
            with pytest.raises(StoreUnavailable, match="replica"):
                store.get([RECORD.key])
            with informed:
                assert eventually(lambda: can_write(store))
