"""What a store on a database server must do beyond the contract."""

import random
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agentcron.adapters.storage.pool import MAX_CONNECTIONS
from agentcron.adapters.storage.urls import open_store
from agentcron.contracts.store import StoreContract
from agentcron.contracts.store_races import RACERS, in_processes
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, Record, StoreUnavailable, Tally

RECORD = Record(("p", "k"), "v", "body", 5, "lane")
PATIENT_MS = 60_000


def told(error):
    """Everything that a traceback would show, except lines of source."""
    shown = traceback.TracebackException.from_exception(error, limit=0)
    return "".join(shown.format())


class ServerStoreSuite(StoreContract):
    """Supply `store_class`, `count_connections`, and a fixture named `server`."""

    @pytest.fixture(autouse=True)
    def _use(self, server):
        self.server = server

    def make_store(self):
        self.url = self.server.fresh_url()
        return self.store_class(self.url, deadline_ms=PATIENT_MS)

    def test_the_url_alone_chooses_it(self, caplog):
        scheme, rest = self.server.fresh_url().split("://")
        with closing(open_store(f" {scheme.upper()}://{rest}\n")) as store:
            assert isinstance(store, self.store_class)
        assert caplog.records == []

    def test_first_opens_may_race(self):
        url = self.server.fresh_url()
        count = Change(add=[Tally(("p", "opens"), 1)])
        in_processes(lambda _: self.store_class(url, deadline_ms=PATIENT_MS).commit([count]))
        with closing(self.store_class(url)) as store:
            assert store.tallies("p") == {("p", "opens"): RACERS}

    def test_a_write_survives_a_kill_and_old_connections_are_replaced(self, tmp_path):
        # A server of its own: recovery syncs every database that other tests have left behind.
        with type(self.server)(tmp_path, **self.server.settings) as server:
            url = server.fresh_url()
            with closing(self.store_class(url)) as busy, closing(self.store_class(url)) as idle:
                assert idle.upcoming(limit=1) == []
                busy.commit([Change(put=[RECORD])])
                server.kill()
                with pytest.raises(StoreUnavailable, match="connection refused"):
                    busy.upcoming(limit=1)
                with pytest.raises(StoreUnavailable, match="connection refused"):
                    self.store_class(url)
                server.start()
                assert idle.upcoming(limit=1) == busy.upcoming(limit=1) == [RECORD]

    def test_calls_to_a_hung_server_end_and_no_write_is_repeated(self, store):
        def fail(call, *arguments):
            with pytest.raises(StoreUnavailable, match="deadline"):
                call(*arguments)

        with closing(self.store_class(self.url, deadline_ms=2000)) as hasty:
            hasty.commit([Change(put=[RECORD])])
            with ThreadPoolExecutor(3 * MAX_CONNECTIONS) as threads, self.server.frozen():
                count = Change(add=[Tally(RECORD.key, 1)])
                threads.submit(fail, hasty.commit, [count]).result(timeout=20)
                calls = [threads.submit(fail, hasty.get, []) for _ in range(3 * MAX_CONNECTIONS)]
                for call in calls:
                    call.result(timeout=20)
            assert hasty.get([RECORD.key]) == {RECORD.key: RECORD}
        assert store.tallies("p").get(RECORD.key) in (None, 1)

    def test_many_threads_share_few_connections_and_one_ceiling(self, store):
        spend = Change(add=[Tally(RECORD.key, 1, ceiling=150)])
        with ThreadPoolExecutor(40) as threads:
            assert sum(threads.map(lambda _: store.commit([spend])[0], range(200))) == 150
        assert 1 < self.count_connections() <= MAX_CONNECTIONS
        store.close()
        while self.count_connections():
            time.sleep(0.01)

    def test_batches_in_opposite_orders_do_not_deadlock(self, store):
        adds = [Change(add=[Tally(("p", str(n)), 1)]) for n in range(1000)]
        in_processes(lambda racer: store.commit(adds[:: 1 if racer % 2 else -1]))
        assert list(store.tallies("p").values()) == [RACERS] * len(adds)

    def test_uneven_lanes_are_merged_in_order(self, store):
        dice = random.Random(1)
        records = [
            Record(("p", str(n)), "v", "", dice.randrange(400), str(int(dice.paretovariate(0.5))))
            for n in range(1500)
        ]
        store.commit([Change(put=records)])
        wakes = sorted(record.wake_at_ms for record in records if record.lane != "2")
        for limit in (1, 7, 60, 300, 500):
            found = store.claim(due_by_ms=400, until_ms=401, limit=limit, skip_lanes={"2"})
            assert [record.wake_at_ms for record in found] == wakes[:limit]
            del wakes[:limit]

    def test_a_wrong_password_is_named_and_not_shown(self):
        url = self.server.fresh_url()
        for wrong in ("hunter2", ""):
            with pytest.raises(CannotStart, match=r"password.*AGENTCRON_STORE") as refusal:
                open_store(url.replace(self.server.password, wrong))
            assert "hunter2" not in told(refusal.value)

    def test_a_password_may_be_percent_encoded(self):
        password = self.server.password
        url = self.server.fresh_url().replace(password, f"%{ord(password[0]):x}{password[1:]}")
        with closing(open_store(url)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]

    def test_a_missing_database_is_named(self):
        with pytest.raises(CannotStart, match="no such database") as refusal:
            open_store(self.server.fresh_url() + "9999")
        assert self.server.password not in told(refusal.value)

    def test_a_tally_that_overflows_writes_nothing_and_shows_nothing(self, store):
        huge = Change(put=[RECORD], add=[Tally(("p", "hunter2"), 2**62)])
        with pytest.raises(StoreUnavailable) as failure:
            store.commit([huge, huge])
        assert "hunter2" not in told(failure.value)
        assert list(store.dump()) == []
