import threading

import pytest

from agentcron.adapters.transport import pool, resolver
from agentcron.adapters.transport.urllib3 import Urllib3Transport
from agentcron.contracts.receivers import black_hole, can_bind, closed_port, never_answers
from agentcron.contracts.transport import TransportContract
from agentcron.contracts.transport_rig import ALLOWED, REFUSED
from agentcron.core.base.errors import CannotStart
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import parse_url
from tests.adapters.transport.one_thread import ReadsOnTheCallersThread
from tests.adapters.transport.waiting import wait_until


class TestUrllib3Transport(TransportContract, ReadsOnTheCallersThread):
    def make_transport(self, guard, ca_bundle, resolve):
        return Urllib3Transport(guard, ca_bundle=ca_bundle, resolve=resolve)

    def test_the_oldest_idle_connection_makes_room(self, rig, monkeypatch):
        monkeypatch.setattr(rig.transport._pool, "_max_idle", 1)
        older, newer = rig.receiver(), rig.receiver()
        for receiver in (older, newer, newer):
            rig.send(receiver.port)
        assert older.peers[0].ended.wait(10)
        assert len(newer.peers) == 1

    def test_a_request_leaves_while_the_caller_is_busy(self, rig):
        arrived = threading.Event()
        rig.submit(rig.receiver(lambda peer: arrived.set()).port)
        assert arrived.wait(10)

    def test_a_burst_opens_plain_connections_without_threads(self, rig, monkeypatch):
        site, receiver, silent = f"http://{ALLOWED}", rig.receiver(), rig.receiver(never_answers)
        for number in range(64):
            rig.submit(silent.port, site, id=str(number))
        monkeypatch.setattr(rig.transport._threads, "run", pytest.fail)
        assert [rig.send(receiver.port, site).status for _ in range(2)] == [200, 200]
        assert len(receiver.peers) == 1
        with closed_port(ALLOWED) as closed, black_hole(ALLOWED) as off:
            replies = [rig.send(port, site, timeout_ms=1000) for port in (closed, off, silent.port)]
            rig.submit(off, site)  # For `close` to drop.
        assert [(reply.failure, reply.is_unsent) for reply in replies] == [
            ("connection_error", True),
            ("timeout", True),
            ("timeout", False),
        ]

    def test_an_idle_connection_expires(self, rig, monkeypatch):
        monkeypatch.setattr(pool, "MAX_IDLE_SEC", 0)
        receiver = rig.receiver()
        rig.send(receiver.port)
        assert receiver.peers[0].ended.wait(10)

    def test_a_recent_lookup_is_used_again(self, rig):
        receiver = rig.receiver()
        assert [rig.send(receiver.port).status for _ in range(2)] == [200, 200]
        assert rig.lookups == ["hook.test"]

    def test_a_name_that_moves_is_judged_anew_despite_an_open_connection(self, rig, monkeypatch):
        monkeypatch.setattr(resolver, "_CACHE_SEC", 0)
        receiver = rig.receiver()
        assert rig.send(receiver.port).status == 200
        if can_bind(REFUSED):
            rig.receiver(address=REFUSED, port=receiver.port)
        rig.names["hook.test"] = [REFUSED]
        assert rig.send(receiver.port).failure == "ssrf_blocked"

    def test_a_hint_opens_the_tls_connection_that_the_request_uses(self, rig):
        receiver = rig.receiver(tls=rig.certificate("hook.test"))
        url = f"https://hook.test:{receiver.port}/"
        for _ in range(2):
            rig.transport.prepare(url, 1)
        wait_until(rig, lambda: rig.transport._pool.idle_count(parse_url(url)))
        rig.transport.collect(100)  # For the session tickets, which look like a goodbye.
        assert rig.send(receiver.port, "https://hook.test").status == 200
        assert len(receiver.peers) == 1

    def test_hints_start_threads_for_all_hosts_and_no_plain_connection(self, rig):
        before, receivers = set(threading.enumerate()), [rig.receiver(), rig.receiver()]
        for receiver in receivers:
            rig.transport.prepare(f"http://hook.test:{receiver.port}/", 3)

        def senders():
            return [t for t in set(threading.enumerate()) - before if t.name == "agentcron-send"]

        wait_until(rig, lambda: len(senders()) == 6)
        assert [receiver.peers for receiver in receivers] == [[], []]

    def test_a_hint_renews_a_lookup_that_would_expire_before_the_burst(self, rig, monkeypatch):
        monkeypatch.setattr(resolver, "_CACHE_SEC", 3)
        port = rig.receiver().port
        rig.send(port)
        rig.transport.prepare(f"http://hook.test:{port}/", 1)
        wait_until(rig, lambda: rig.lookups == ["hook.test"] * 2)

    def test_a_system_out_of_threads_fails_the_attempt(self, rig, monkeypatch):
        def refuse(thread):
            raise RuntimeError("can't start new thread")

        receiver = rig.receiver()
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", refuse)
            assert rig.send(receiver.port).failure == "connection_error"
        assert rig.send(receiver.port).status == 200


def test_starts_no_thread_until_there_is_work():
    before = set(threading.enumerate())
    transport = Urllib3Transport(AddressGuard())
    assert set(threading.enumerate()) <= before
    transport.close()


@pytest.mark.parametrize("name", ["missing.pem", "notes.txt"])
def test_an_unusable_ca_bundle_stops_the_start(tmp_path, name):
    (tmp_path / "notes.txt").write_text("not a certificate")
    with pytest.raises(CannotStart, match="AGENTCRON_CA_BUNDLE"):
        Urllib3Transport(AddressGuard(), ca_bundle=str(tmp_path / name))


def test_the_system_resolver_gives_bare_addresses():
    assert resolver.system_resolver("127.0.0.1") == ["127.0.0.1"]
