import re
from contextlib import closing

import pytest
import redis

from agentcron.adapters.storage.redis import SCHEMA_KEY, RedisStore
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, StoreUnavailable, Tally
from tests.adapters.storage.server_suite import RECORD, ServerStoreSuite
from tests.support.servers import RedisServer, ValkeyServer
from tests.support.service import CHECKOUT

pytestmark = pytest.mark.integration

DOCUMENTED_ACL = re.search(
    r"`(~agentcron:.*?)`", (CHECKOUT / "docs/reference/stores.md").read_text()
)[1]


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


class TestOnValkey(TestRedisStore):
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, tmp_path_factory):
        with ValkeyServer(tmp_path_factory.mktemp("valkey")) as server:
            yield server


def test_keys_share_a_prefix_never_expire_and_go_with_their_data(url, admin):
    with closing(RedisStore(url)) as store:
        store.commit([Change(put=[RECORD._replace(expires_at_ms=1)], add=[Tally(("p", ""), 1, 1)])])
        assert {(key.split(":")[0], admin.ttl(key)) for key in admin.scan_iter()} == {
            ("agentcron", -1)
        }
        store.sweep(now_ms=1, limit=9)
    assert admin.keys() == [SCHEMA_KEY]


def test_a_newer_schema_is_refused(url, admin):
    admin.set(SCHEMA_KEY, 99)
    with pytest.raises(CannotStart, match=r"version 99.*Upgrade"):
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
def test_an_unsafe_setting_is_refused_unless_it_is_accepted(tmp_path, caplog, setting, value):
    with RedisServer(tmp_path, **{setting: value}) as server:
        url = restricted_to(server.fresh_url(), DOCUMENTED_ACL)
        with pytest.raises(CannotStart, match=f"Set {setting} to .*AGENTCRON_ALLOW_UNSAFE_STORE"):
            RedisStore(url)
        with closing(RedisStore(url, allow_unsafe=True)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]
    (warning,) = caplog.records
    assert f"Set {setting} to" in warning.fields["risk"]


def test_a_server_that_hides_its_settings_works_and_says_what_to_check(tmp_path, caplog):
    with RedisServer(tmp_path, appendfsync="everysec") as server:
        url = restricted_to(server.fresh_url(), "~agentcron:* +@all -@admin -info")
        with closing(RedisStore(url)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]
    (warning,) = caplog.records
    assert "Check that" in warning.fields["risk"]


def restricted_to(url, rules):
    with redis.Redis.from_url(url) as admin:
        reset = ["resetkeys", "resetchannels"]
        admin.execute_command("ACL", "SETUSER", "default", *reset, *rules.split())
    return url
