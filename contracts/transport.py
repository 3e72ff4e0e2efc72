"""What every transport must do. Subclass `TransportContract` and write `make_transport`.

Every address here is a loopback port that the test itself holds, so even a transport with a
broken guard reaches nothing else.
"""

import gzip
import logging
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import pytest
import trustme

from agentcron.adapters.transport.resolver import Resolver
from agentcron.contracts.receivers import (
    OK,
    Behaviour,
    Peer,
    Receiver,
    answers,
    answers_and_hangs_up,
    black_hole,
    can_bind,
    closed_port,
    drips,
    floods,
    never_answers,
)
from agentcron.core.delivery.addresses import AddressGuard
from agentcron.core.ports.transport import Reply, Request, Transport

ALLOWED, REFUSED, ALSO_ALLOWED = "127.0.0.1", "127.0.0.2", "127.0.0.3"
PATIENT_MS = 20_000
SHORT_MS = 400
HEAD = b"HTTP/1.1 200 OK\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"


class Rig:
    """A transport under test, with its receivers, its names and its certificate authority."""

    transport: Transport

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.authority = trustme.CA()
        self.names = {"hook.test": [ALLOWED], "other.test": [ALLOWED]}
        self.lookups: list[str] = []
        self.unstick = threading.Event()
        stack.callback(self.unstick.set)

    def resolve(self, host: str) -> Sequence[str]:
        self.lookups.append(host)
        if host == "stuck.test":
            self.unstick.wait()
        if host not in self.names:
            raise socket.gaierror
        return self.names[host]

    def receiver(self, behaviour: Behaviour | None = None, **options: Any) -> Receiver:
        return self.stack.enter_context(Receiver(behaviour or answers(OK), **options))

    def certificate(self, name: str, authority: trustme.CA | None = None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (authority or self.authority).issue_cert(name).configure_cert(context)
        return context

    def submit(self, port: int, site: str = "http://hook.test", **changes: Any) -> None:
        request = Request("r", f"{site}:{port}/secret?a=%2f", {}, b"{}", PATIENT_MS)
        self.transport.submit(request._replace(**changes))

    def collect(self, count: int) -> list[Reply]:
        replies: list[Reply] = []
        while len(replies) < count:
            ready = self.transport.collect(PATIENT_MS // 2)
            assert ready, "a request got no reply"
            replies += ready
        return replies

    def send(self, port: int, site: str = "http://hook.test", **changes: Any) -> Reply:
        self.submit(port, site, **changes)
        (reply,) = self.collect(1)
        assert (reply.status is None) != (reply.failure is None), reply
        return reply


_needs_aliases = pytest.mark.skipif(
    not (can_bind(REFUSED) and can_bind(ALSO_ALLOWED)), reason="needs more loopback addresses"
)


class _UsesRig:
    def make_transport(self, guard: AddressGuard, ca_bundle: str, resolve: Resolver) -> Transport:
        """A new transport that trusts only `ca_bundle` and looks names up only with `resolve`."""
        raise NotImplementedError

    @pytest.fixture
    def rig(self, tmp_path: Path) -> Iterator[Rig]:
        with ExitStack() as stack:
            rig = Rig(stack)
            ca_bundle = str(tmp_path / "ca.pem")
            rig.authority.cert_pem.write_to_path(ca_bundle)
            guard = AddressGuard([ip_network(each) for each in (ALLOWED, ALSO_ALLOWED, "::1")])
            rig.transport = self.make_transport(guard, ca_bundle, rig.resolve)
            with closing(rig.transport):
                yield rig


class _Messages(_UsesRig):
    def test_sends_the_request_as_given_and_adds_only_the_framing(self, rig: Rig) -> None:
        receiver = rig.receiver(answers(b"HTTP/1.1 503 No\r\nRetry-After: 7\r\n" + OK[len(HEAD) :]))
        reply = rig.send(receiver.port, id="one", headers={"X-Key": "é☃"})
        assert (reply.request_id, reply.status, reply.body) == ("one", 503, b"ok")
        assert reply.headers["retry-after"] == "7"
        host = b"hook.test:%d" % receiver.port
        headers = {b"host": host, b"x-key": "é☃".encode(), b"content-length": b"2"}
        assert receiver.requests == [(b"POST /secret?a=%2f HTTP/1.1", headers, b"{}")]
        assert not rig.transport.collect()

    def test_a_get_has_no_body(self, rig: Rig) -> None:
        receiver = rig.receiver()
        assert rig.send(receiver.port, method="GET", body=b"").status == 200
        assert receiver.requests[0].line.startswith(b"GET ")
        assert list(receiver.requests[0].headers) == [b"host"]

    @pytest.mark.parametrize("value", ["a\r\nX-More: b", "a\r\n b", "a\0b", "\ud800"], ids=ascii)
    def test_a_header_that_cannot_go_as_one_line_fails_unsent(self, rig: Rig, value: str) -> None:
        receiver = rig.receiver()
        assert rig.send(receiver.port, headers={"X-Key": value}).failure
        assert not receiver.requests

    def test_follows_no_redirect(self, rig: Rig) -> None:
        elsewhere = rig.receiver()
        moved = b"HTTP/1.1 307 Moved\r\nLocation: http://127.0.0.1:%d/\r\n\r\n" % elsewhere.port
        assert rig.send(rig.receiver(answers_and_hangs_up(moved)).port).status == 307
        assert not elsewhere.peers

    def test_uses_no_proxy(self, rig: Rig, monkeypatch: pytest.MonkeyPatch) -> None:
        proxy = rig.receiver()
        monkeypatch.setenv("http_proxy", f"http://{ALLOWED}:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        assert rig.send(rig.receiver().port).status == 200
        assert not proxy.peers

    def test_does_not_unpack_a_body(self, rig: Rig) -> None:
        packed = gzip.compress(b"x" * 100_000)
        reply = HEAD + b"Content-Encoding: gzip\r\n\r\n" + packed
        assert rig.send(rig.receiver(answers_and_hangs_up(reply)).port).body == packed

    def test_skips_every_1xx(self, rig: Rig) -> None:
        receiver = rig.receiver(answers(HINTS + b"HTTP/1.1 100 Continue\r\n\r\n" + HINTS + OK))
        assert rig.send(receiver.port).body == b"ok"
        receiver.behaviour = answers(CHUNKED + b"2\r\nne\r\n2\r\nxt\r\n0\r\n\r\n")
        assert rig.send(receiver.port).body == b"next"

    def test_logs_no_url_or_header(self, rig: Rig, caplog: pytest.LogCaptureFixture) -> None:
        caplog.set_level(logging.DEBUG)
        for reply in (OK, b"", b"secret\r\n", HEAD + b"broken secret\r\nX: secret\r\n\r\n"):
            receiver = rig.receiver(answers_and_hangs_up(reply))
            for value in ("secret", "secret\n"):
                rig.send(receiver.port, headers={"X-Key": value})
        assert "secret" not in caplog.text


class _Misbehaviour(_UsesRig):
    @pytest.mark.parametrize(
        ("reply", "failure"), [(b"", "connection_error"), (b"SSH-2.0\r\n", "invalid_response")]
    )
    def test_no_http_reply_costs_one_send(self, rig: Rig, reply: bytes, failure: str) -> None:
        receiver = rig.receiver(answers_and_hangs_up(reply))
        assert rig.send(receiver.port).failure == failure
        assert len(receiver.requests) == 1

    def test_the_deadline_covers_every_step(self, rig: Rig) -> None:
        silent = rig.receiver(never_answers).port
        deaf = rig.receiver(never_answers, reads_requests=False).port
        slow_tls = rig.receiver(drips(b"\x16\x03\x03\x3f\x00"), reads_requests=False).port
        steps: dict[str, dict[str, Any]] = {
            "lookup": {"port": silent, "site": "http://stuck.test"},
            "connect": {"port": rig.stack.enter_context(black_hole(ALLOWED))},
            "handshake": {"port": slow_tls, "site": "https://hook.test"},
            "send": {"port": deaf, "body": bytes(16_000_000)},
            "wait": {"port": silent},
            "head": {"port": rig.receiver(drips(HEAD + b"X: ")).port},
        }
        for step, options in steps.items():
            rig.submit(id=step, timeout_ms=SHORT_MS, **options)
        replies = rig.collect(len(steps))
        assert {r.request_id: r.failure for r in replies} == dict.fromkeys(steps, "timeout")
        assert all(reply.duration_ms >= SHORT_MS - 10 for reply in replies), replies

    def test_a_body_cut_short_by_the_deadline_keeps_its_status(self, rig: Rig) -> None:
        receiver = rig.receiver(drips(HEAD + b"Content-Length: 9999\r\n\r\nstart"))
        reply = rig.send(receiver.port, timeout_ms=1500)
        assert (reply.status, reply.body[:5]) == (200, b"start")

    @pytest.mark.parametrize(
        "start",
        [HEAD + b"\r\n", HEAD + b"Content-Length: 99999999999\r\n\r\n", CHUNKED + b"fffffff\r\n"],
    )
    def test_a_flooded_body_is_cut_at_the_limit(self, rig: Rig, start: bytes) -> None:
        reply = rig.send(rig.receiver(floods(start, b"x")).port, max_reply_bytes=1000)
        assert (reply.status, reply.body) == (200, b"x" * 1000)

    @pytest.mark.parametrize(("start", "piece"), [(b"-1\r\n", b"x"), (b"0\r\n", b"X: y\r\n")])
    def test_broken_chunks_do_not_lift_the_limit(
        self, rig: Rig, start: bytes, piece: bytes
    ) -> None:
        reply = rig.send(rig.receiver(floods(CHUNKED + start, piece)).port, max_reply_bytes=1000)
        assert reply.status == 200
        assert len(reply.body) <= 1000

    @pytest.mark.parametrize(
        ("start", "piece"), [(HEAD, b"X: y\r\n"), (HEAD + b"X: ", b"y"), (b"", HINTS)]
    )
    def test_a_flooded_head_is_invalid(self, rig: Rig, start: bytes, piece: bytes) -> None:
        assert rig.send(rig.receiver(floods(start, piece)).port).failure == "invalid_response"

    def test_stuck_requests_hold_up_no_other(self, rig: Rig) -> None:
        silent, healthy = rig.receiver(never_answers), rig.receiver()
        for number in range(50):
            rig.submit(silent.port, id=f"silent {number}")
            rig.submit(silent.port, "http://stuck.test", id=f"stuck {number}")
            rig.submit(healthy.port, id=f"healthy {number}")
        outcomes = sorted((reply.request_id, reply.status) for reply in rig.collect(50))
        assert outcomes == sorted((f"healthy {number}", 200) for number in range(50))
        assert rig.lookups.count("stuck.test") <= 1


class _Connections(_UsesRig):
    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_keeps_a_connection_until_the_receiver_closes_it(self, rig: Rig, scheme: str) -> None:
        receiver = rig.receiver(tls=rig.certificate("hook.test") if scheme == "https" else None)
        for _ in range(2):
            assert rig.send(receiver.port, f"{scheme}://hook.test").status == 200
        receiver.peers[0].hang_up()
        assert rig.send(receiver.port, f"{scheme}://hook.test").status == 200
        assert [peer.request_count for peer in receiver.peers] == [2, 1]

    def test_a_close_that_crosses_the_next_request_costs_no_attempt(self, rig: Rig) -> None:
        receiver = rig.receiver(
            lambda peer: peer.sock.sendall(OK) if peer.request_count == 1 else peer.hang_up()
        )
        assert [rig.send(receiver.port).status for _ in range(2)] == [200, 200]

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


class _Addresses(_UsesRig):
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


class TransportContract(_Messages, _Misbehaviour, _Connections, _Addresses):
    """Give a subclass a name that starts with `Test`, and a `make_transport`."""
