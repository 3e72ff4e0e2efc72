"""Where a transport connects, and how it keeps its connections."""

import threading
from typing import Any

import pytest
import trustme

from agentcron.contracts.receivers import (
    HEAD,
    OK,
    Peer,
    answers,
    black_hole,
    can_bind,
    closed_port,
)
from agentcron.contracts.transport_rig import ALLOWED, ALSO_ALLOWED, REFUSED, Rig, UsesRig

_needs_aliases = pytest.mark.skipif(
    not (can_bind(REFUSED) and can_bind(ALSO_ALLOWED)), reason="needs more loopback addresses"
)


class Connections(UsesRig):
    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_keeps_a_connection_until_the_receiver_closes_it(self, rig: Rig, scheme: str) -> None:
        receiver = rig.receiver(tls=rig.certificate("hook.test") if scheme == "https" else None)
        for _ in range(2):
            assert rig.send(receiver.port, f"{scheme}://hook.test").status == 200
        receiver.peers[0].hang_up()
        assert rig.send(receiver.port, f"{scheme}://hook.test").status == 200
        assert [peer.request_count for peer in receiver.peers] == [2, 1]

    @pytest.mark.parametrize(
        ("reply", "connections"),
        [
            (b"HTTP/1.1 204 No Content\r\n\r\n", 1),
            (b"HTTP/1.1 200\ncontent-length:0\n\n", 1),
            (HEAD + b"Transfer-Encoding: Chunked\r\n\r\n0\r\nX: y\r\n\r\n", 1),
            (HEAD + b"Connection: Close\r\nContent-Length: 0\r\n\r\n", 2),
            (b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", 2),
        ],
    )
    def test_the_reply_says_whether_its_connection_is_kept(
        self, rig: Rig, reply: bytes, connections: int
    ) -> None:
        receiver = rig.receiver(answers(reply))
        assert [rig.send(receiver.port).failure for _ in range(2)] == [None, None]
        assert len(receiver.peers) == connections

    def test_a_close_that_crosses_the_next_request_costs_no_attempt(self, rig: Rig) -> None:
        receiver = rig.receiver(
            lambda peer: peer.sock.sendall(OK) if peer.request_count == 1 else peer.hang_up()
        )
        assert [rig.send(receiver.port).status for _ in range(2)] == [200, 200]

    def test_a_request_that_ends_every_connection_goes_only_once_more(self, rig: Rig) -> None:
        together = threading.Barrier(4)

        def answer_together(peer: Peer) -> None:
            together.wait(10)
            peer.sock.sendall(OK)

        receiver = rig.receiver(answer_together)
        for number in range(4):
            rig.submit(receiver.port, id=str(number))
        rig.collect(4)
        receiver.behaviour = Peer.hang_up
        assert rig.send(receiver.port).failure == "connection_error"
        assert len(receiver.requests) == 4 + 2
        receiver.behaviour = answers(OK)
        assert rig.send(receiver.port).status == 200

    @pytest.mark.parametrize("first", [OK + OK, HEAD + b"Content-Length: 99\r\n\r\nxx"])
    def test_the_rest_of_one_reply_never_answers_the_next(self, rig: Rig, first: bytes) -> None:
        receiver = rig.receiver(answers(first))
        assert rig.send(receiver.port, max_reply_bytes=1 + first.count(OK)).status == 200
        receiver.behaviour = answers(b"HTTP/1.1 204 No Content\r\n\r\n")
        assert rig.send(receiver.port).status == 204
        assert len(receiver.peers) == 2

    def test_close_drops_idle_and_busy_connections(self, rig: Rig) -> None:
        arrived = threading.Event()

        def note_arrival(peer: Peer) -> None:
            arrived.set()

        idle, busy = rig.receiver(), rig.receiver(note_arrival)
        rig.send(idle.port)
        rig.submit(busy.port)
        for _ in range(500):
            if not rig.transport.collect(20) and arrived.is_set():
                break
        rig.transport.close()
        assert [peer.ended.wait(10) for peer in idle.peers + busy.peers] == [True, True]

    def test_a_certificate_counts_only_for_its_own_name(self, rig: Rig) -> None:
        receiver = rig.receiver(tls=rig.certificate("hook.test"))
        assert rig.send(receiver.port, "https://hook.test").status == 200
        assert rig.send(receiver.port, "https://other.test").failure == "tls_error"
        assert rig.send(receiver.port, f"https://{ALLOWED}").failure == "tls_error"
        assert len(receiver.requests) == 1

    def test_an_unknown_root_is_a_tls_error(self, rig: Rig) -> None:
        receiver = rig.receiver(tls=rig.certificate("hook.test", trustme.CA()))
        assert rig.send(receiver.port, "https://hook.test").failure == "tls_error"
        assert not receiver.requests


class Addresses(UsesRig):
    def test_a_closed_port_is_a_connection_error(self, rig: Rig) -> None:
        with closed_port(ALLOWED) as port:
            assert rig.send(port).failure == "connection_error"

    def test_a_failed_lookup_is_a_dns_error_and_is_not_remembered(self, rig: Rig) -> None:
        receiver = rig.receiver()
        assert rig.send(receiver.port, "http://new.test").failure == "dns_error"
        rig.names["new.test"] = [ALLOWED]
        assert rig.send(receiver.port, "http://new.test").status == 200

    @pytest.mark.skipif(not can_bind("::1"), reason="needs IPv6")
    def test_reaches_an_ipv6_address(self, rig: Rig) -> None:
        receiver = rig.receiver(address="::1", tls=rig.certificate("::1"))
        assert rig.send(receiver.port, "https://[::1]").status == 200
        assert receiver.requests[0].headers[b"host"] == b"[::1]:%d" % receiver.port

    @_needs_aliases
    @pytest.mark.parametrize("host", ["hook.test", REFUSED, f"[::ffff:{REFUSED}]", "0x7f.0.0.2"])
    def test_a_refused_address_is_never_connected_to(self, rig: Rig, host: str) -> None:
        forbidden = rig.receiver(address=REFUSED)
        rig.names["hook.test"] = [REFUSED]
        assert rig.send(forbidden.port, f"http://{host}").failure == "ssrf_blocked"
        assert not forbidden.peers

    @_needs_aliases
    def test_uses_only_the_allowed_addresses_of_a_host(self, rig: Rig) -> None:
        receiver = rig.receiver()
        forbidden = rig.receiver(address=REFUSED, port=receiver.port)
        rig.names["hook.test"] = [REFUSED, ALLOWED]
        assert rig.send(receiver.port).status == 200
        assert not forbidden.peers
        assert rig.lookups == ["hook.test"], "a second lookup could give an unvetted address"

    @_needs_aliases
    @pytest.mark.parametrize("obstacle", [closed_port, black_hole])
    def test_tries_the_next_address_when_a_connect_fails(self, rig: Rig, obstacle: Any) -> None:
        receiver = rig.receiver()
        rig.names["hook.test"] = [ALSO_ALLOWED, ALLOWED]
        with obstacle(ALSO_ALLOWED, receiver.port):
            assert rig.send(receiver.port, timeout_ms=8000).status == 200
