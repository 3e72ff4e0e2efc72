"""With replicas asked for, nothing that they lack is acknowledged or read."""

from contextlib import closing

import pytest

from agentcron.adapters.storage.redis import RedisStore
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, StoreUnavailable
from tests.adapters.storage.server_suite import RECORD
from tests.adapters.storage.test_redis import DOCUMENTED_ACL
from tests.support.replicated import ReplicatedRedis
from tests.support.servers import RedisServer, ValkeyServer

pytestmark = pytest.mark.integration


@pytest.fixture
def servers(request, tmp_path):
    server_class = getattr(request, "param", RedisServer)
    with ReplicatedRedis(tmp_path, replicas=1, sentinels=0, server_class=server_class) as servers:
        yield servers


# Since Redis 7.2, WAIT after a read returns at once.
@pytest.mark.parametrize("servers", [RedisServer, ValkeyServer], indirect=True)
def test_a_write_that_no_replica_has_confirmed_is_never_acknowledged_or_read(servers):
    url = f"{servers.primary.fresh_url()}?replicas=1"
    reads = [
        lambda store: store.get([RECORD.key]),
        lambda store: store.scan("p", limit=1),
        lambda store: store.commit([Change(expect={RECORD.key: RECORD.version})]),
    ]
    writer, *readers = stores = [RedisStore(url, deadline_ms=2000) for _ in range(1 + len(reads))]
    assert not any(store.get([RECORD.key]) for store in stores)

    with servers.replicas[0].frozen():
        with pytest.raises(StoreUnavailable, match="0 of the 1 replicas"):
            writer.commit([Change(put=[RECORD])])
        for read, reader in [*zip(reads, readers, strict=True), (reads[0], writer)]:
            with pytest.raises(StoreUnavailable, match="0 of the 1 replicas"):
                read(reader)

    for store in stores:
        with closing(store):
            assert store.get([RECORD.key]) == {RECORD.key: RECORD}


def test_as_many_must_confirm_as_the_url_says(servers):
    with pytest.raises(StoreUnavailable, match="1 of the 2 replicas"):
        RedisStore(f"{servers.primary.fresh_url()}?replicas=2", deadline_ms=2000)


def test_replicas_that_are_not_waited_for_bring_a_warning(servers, caplog):
    url = servers.primary.fresh_url()
    RedisStore(f"{url}?replicas=1")
    assert caplog.records == []
    RedisStore(url)
    (warning,) = caplog.records
    assert "?replicas=1" in warning.fields["risk"]


def url_of_a_user_with(rules, server):
    server.call("ACL", "SETUSER", "user", "on", f">{server.password}", *rules.split())
    return f"{server.fresh_url().replace('//', '//user')}?replicas=1"


def test_waiting_needs_no_memory_and_only_the_documented_permissions(servers):
    url = url_of_a_user_with(DOCUMENTED_ACL, servers.primary)
    RedisStore(url).commit([Change(put=[RECORD._replace(expires_at_ms=1)])])
    servers.primary.call("CONFIG", "SET", "maxmemory", 1)
    with closing(RedisStore(url)) as store:
        assert store.sweep(now_ms=1, limit=9) == 1


def test_a_user_who_may_not_publish_is_told_at_the_start(servers):
    with pytest.raises(CannotStart) as refusal:
        RedisStore(url_of_a_user_with("~agentcron:* +@all", servers.primary))
    assert DOCUMENTED_ACL in str(refusal.value)
