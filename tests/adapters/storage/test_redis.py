from contextlib import closing

import pytest
import redis

from agentcron.adapters.storage.redis import SCHEMA_KEY, RedisStore
from agentcron.core.errors import CannotStart
from agentcron.core.ports.store import Change, StoreUnavailable, Tally
from tests.adapters.storage.server_suite import RECORD, ServerStoreSuite
from tests.support.servers import RedisServer

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def url(server):
    return server.fresh_url()


@pytest.fixture
def admin(url):
    with redis.Redis.from_url(url, decode_responses=True) as client:
        yield client


class TestRedisStore(ServerStoreSuite):
    store_class = RedisStore

    def count_connections(self):
        with redis.Redis.from_url(self.url) as admin:
            database = admin.client_info()["db"]
            return sum(int(client["db"]) == database for client in admin.client_list()) - 1


def test_keys_share_a_prefix_never_expire_and_go_with_their_data(url, admin):
    with closing(RedisStore(url)) as store:
        store.commit([Change(put=[RECORD._replace(expires_at_ms=1)], add=[Tally(("p", ""), 1, 1)])])
        assert {(key.split(":")[0], admin.ttl(key)) for key in admin.scan_iter()} == {
            ("agentcron", -1)
        }
        store.sweep(now_ms=1, limit=9)
    assert admin.keys() == [SCHEMA_KEY]


def test_a_newer_schema_is_refused(url, admin):
    admin.set(SCHEMA_KEY, 2)
    with pytest.raises(CannotStart, match=r"version 2.*Upgrade"):
        RedisStore(url)


def test_a_full_server_refuses_whole_changes_and_can_be_swept(url, admin):
    with closing(RedisStore(url)) as store:
        store.commit([Change(put=[RECORD._replace(key=("p", "old"), expires_at_ms=1)])])
        admin.config_set("maxmemory", 1)
        try:
            with pytest.raises(StoreUnavailable, match="maxmemory"):
                store.commit([Change(put=[RECORD], delete=[("p", "old")])])
            with closing(RedisStore(url)) as restarted:
                assert restarted.sweep(now_ms=1, limit=9) == 1
        finally:
            admin.config_set("maxmemory", 0)
        assert list(store.dump()) == []


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("maxmemory-policy", "allkeys-lru"),
        ("appendonly", "no"),
        ("appendfsync", "everysec"),
        ("no-appendfsync-on-rewrite", "yes"),
    ],
)
def test_a_risky_setting_is_named_at_open(tmp_path, caplog, setting, value):
    with (
        RedisServer(tmp_path, **{setting: value}) as server,
        closing(RedisStore(server.fresh_url())) as store,
    ):
        (risk,) = store.durability_risks()
    assert f"Set {setting} to" in risk
    assert [(r.levelname, r.fields) for r in caplog.records] == [("WARNING", {"risk": risk})]


def test_without_config_it_works_and_says_what_to_check(tmp_path):
    with RedisServer(tmp_path, appendonly="no") as server:
        url = server.fresh_url()
        with redis.Redis.from_url(url) as admin:
            rules = ["resetkeys", "~agentcron:*", "+@all", "-@admin"]
            admin.execute_command("ACL", "SETUSER", "default", *rules)
        with closing(RedisStore(url)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]
            known, unknown = store.durability_risks()
    assert "Set appendonly to yes" in known
    assert "Check that" in unknown
