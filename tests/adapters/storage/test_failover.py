"""A standby that does not confirm, and a host that does not answer."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.adapters.storage.redis import RedisStore
from agentcron.core.ports.store import Change, StoreUnavailable
from tests.adapters.storage.server_suite import RECORD
from tests.adapters.storage.test_postgres import run
from tests.support.pgbouncer import PgBouncer
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import eventually

pytestmark = pytest.mark.integration


def wait_for_standby(url, name):
    run(url, f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    run(url, "SELECT pg_reload_conf()")
    eventually(lambda: run(url, "SHOW synchronous_standby_names") == name)
    run(url, "CHECKPOINT")  # It is the checkpointer that puts the setting in force.


def stored(store):
    """False if it cannot say."""
    try:
        return bool(store.get([RECORD.key]))
    except StoreUnavailable:
        return False


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_write_that_no_standby_has_confirmed_is_never_read_back(tmp_path, is_pooled):
    with (
        PostgresServer(tmp_path) as server,
        PgBouncer(server, server_login_retry=0) if is_pooled else nullcontext(server) as door,
    ):
        store_url = door.fresh_url()
        url = store_url.replace(f":{door.port}/", f":{server.port}/")
        with (
            closing(PostgresStore(store_url, deadline_ms=1000)) as writer,
            closing(PostgresStore(store_url, deadline_ms=1000)) as reader,
        ):
            assert writer.get([RECORD.key]) == reader.get([RECORD.key]) == {}
            wait_for_standby(url, "absent")

            with pytest.raises(StoreUnavailable):
                writer.commit([Change(put=[RECORD])])
            run(url, "SELECT pg_sleep(0.5)")  # Past the server's own timeout.
            assert is_pooled or reader.get([RECORD.key]) == {}
            for _ in range(2):
                assert not stored(writer)
                with pytest.raises(StoreUnavailable):
                    writer.commit([Change(put=[RECORD._replace(key=("p", "other"))])])
            # The write, and one session that waits on behalf of all new ones.
            waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
            assert run(url, waiting) == 2

            server.kill()
            server.start()
            assert run(url, "SELECT count(*) FROM agentcron.records") == 1
            for _ in range(2):  # No timeout may pass for a confirmation.
                assert not stored(reader)

            wait_for_standby(url, "")
            eventually(lambda: stored(reader))


def test_the_standby_is_waited_for_whatever_the_default_and_whoever_cancels(tmp_path):
    cancel = "SELECT max(pg_cancel_backend(pid)::int) FROM pg_stat_activity WHERE wait_event = "
    with PostgresServer(tmp_path, synchronous_commit="local") as server:
        url = server.fresh_url()
        with closing(PostgresStore(url)) as store, ThreadPoolExecutor() as threads:
            assert store.get([RECORD.key]) == {}
            wait_for_standby(url, "absent")
            for call, argument in [(store.commit, Change(put=[RECORD])), (store.get, RECORD.key)]:
                answer = threads.submit(call, [argument])
                eventually(lambda it=answer: it.done() or run(url, f"{cancel}'SyncRep'"))
                with pytest.raises(StoreUnavailable, match="standby was cancelled"):
                    answer.result()


@pytest.mark.parametrize("options", ["", "&connect_timeout=3"])
def test_postgres_is_reached_past_a_silent_host(tmp_path, options):
    with PostgresServer(tmp_path) as server, socket.create_server(("127.0.0.1", 0)) as silent:
        url = server.fresh_url().replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        url += f"?target_session_attrs=read-write{options}"
        with closing(PostgresStore(url, deadline_ms=2000)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]


def test_redis_is_reached_past_a_silent_address(tmp_path, monkeypatch):
    look_up = socket.getaddrinfo

    def two_addresses(host, *rest, **options):
        hosts = ["127.0.0.2", "127.0.0.1"] if host == "redis.test" else [host]
        return [found for it in hosts for found in look_up(it, *rest, **options)]

    with RedisServer(tmp_path) as server, socket.create_server(("127.0.0.2", server.port)):
        url = server.fresh_url().replace("127.0.0.1", "redis.test")
        monkeypatch.setattr(socket, "getaddrinfo", two_addresses)
        with closing(RedisStore(url, deadline_ms=2000)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]
