"""What a transport sends, and what it makes of good and bad replies."""

import gzip
import logging
from typing import Any

import pytest

from agentcron.contracts.receivers import (
    HEAD,
    OK,
    answers,
    answers_and_hangs_up,
    black_hole,
    drips,
    floods,
    never_answers,
)
from agentcron.contracts.transport_rig import ALLOWED, Rig, UsesRig

SHORT_MS = 400
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"


class Messages(UsesRig):
    def test_sends_the_request_as_given_and_adds_only_the_framing(self, rig: Rig) -> None:
        receiver = rig.receiver(answers(b"HTTP/1.1 503 No\r\nRetry-After: 7\r\n" + OK[len(HEAD) :]))
        reply = rig.send(receiver.port, id="one", headers={"X-Key": "é☃"})
        assert (reply.request_id, reply.status, reply.body) == ("one", 503, b"ok")
        assert reply.headers["retry-after"] == "7"
        host = b"hook.test:%d" % receiver.port
        headers = {b"host": host, b"x-key": "é☃".encode(), b"content-length": b"2"}
        assert receiver.requests == [(b"POST /secret?a=%2f HTTP/1.1", headers, b"{}")]
        assert not rig.transport.collect()

    def test_sends_an_empty_header_a_large_body_and_dot_segments_as_given(self, rig: Rig) -> None:
        receiver = rig.receiver()
        headers = {"X-Empty": "", "Content-Type": "a/b", "Accept": "c/d"}
        url, body = f"http://hook.test:{receiver.port}/a/../%2f", bytes(2_000_000)
        assert rig.send(receiver.port, url=url, headers=headers, body=body).status == 200
        ((line, received, received_body),) = receiver.requests
        del received[b"host"], received[b"content-length"]
        assert (line, received_body == body) == (b"POST /a/../%2f HTTP/1.1", True)
        assert received == {b"x-empty": b"", b"content-type": b"a/b", b"accept": b"c/d"}

    def test_nothing_of_one_request_stays_for_the_next(self, rig: Rig) -> None:
        receiver = rig.receiver()
        rig.send(receiver.port, headers={"X-Key": "a"})
        rig.send(receiver.port, method="GET", body=b"")
        rig.send(receiver.port, body=b"")
        assert [(r.line[:4], sorted(r.headers), r.body) for r in receiver.requests[1:]] == [
            (b"GET ", [b"host"], b""),
            (b"POST", [b"content-length", b"host"], b""),
        ]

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


class Misbehaviour(UsesRig):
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
        assert {r.request_id for r in replies if r.is_unsent} <= {"lookup", "connect", "handshake"}

    def test_a_body_cut_short_by_the_deadline_keeps_its_status(self, rig: Rig) -> None:
        receiver = rig.receiver(drips(HEAD + b"Content-Length: 9999\r\n\r\nstart"))
        reply = rig.send(receiver.port, timeout_ms=1500)
        assert (reply.status, reply.body[:5], reply.is_whole) == (200, b"start", False)

    @pytest.mark.parametrize(
        "start",
        [HEAD + b"\r\n", HEAD + b"Content-Length: 99999999999\r\n\r\n", CHUNKED + b"fffffff\r\n"],
    )
    def test_a_flooded_body_is_cut_at_the_limit(self, rig: Rig, start: bytes) -> None:
        reply = rig.send(rig.receiver(floods(start, b"x")).port, max_reply_bytes=1000)
        assert (reply.status, reply.body, reply.is_whole) == (200, b"x" * 1000, False)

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
