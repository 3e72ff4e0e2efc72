"""How a transport reads a reply's headers, and finds where its body ends (RFC 9112)."""

import pytest

from agentcron.contracts.receivers import HEAD, OK, answers, answers_and_hangs_up, never_answers
from agentcron.contracts.transport_messages import CHUNKED, SHORT_MS
from agentcron.contracts.transport_rig import Rig, UsesRig
from agentcron.core.ports.transport import Reply


def _read_until_closed(rig: Rig, scheme: str, sent: bytes, max_bytes: int = 100) -> Reply:
    tls = rig.certificate("hook.test") if scheme == "https" else None
    receiver = rig.receiver(answers_and_hangs_up(sent), tls=tls)
    return rig.send(receiver.port, f"{scheme}://hook.test", max_reply_bytes=max_bytes)


class Replies(UsesRig):
    @pytest.mark.parametrize("scheme", ["http", "https"])
    @pytest.mark.parametrize(
        "sent", [OK, CHUNKED + b"1\r\no\r\n1;a=b\r\nk\r\n0\r\nX: y\r\n\r\n", HEAD + b"\r\nok"]
    )
    def test_a_body_that_just_fits_is_whole(self, rig: Rig, scheme: str, sent: bytes) -> None:
        reply = _read_until_closed(rig, scheme, sent, max_bytes=2)
        assert (reply.status, reply.body, reply.is_whole) == (200, b"ok", True)

    @pytest.mark.parametrize("scheme", ["http", "https"])
    @pytest.mark.parametrize(
        "sent",
        [
            HEAD + b"Content-Length: 5\r\n\r\n",
            HEAD + b"Content-Length: 5\r\n\r\n12",
            CHUNKED,
            CHUNKED + b"5\r\n12",
            CHUNKED + b"2\r\n12\r\n",
            CHUNKED + b"2\r\n12\r\nnot a size\r\n",
        ],
    )
    def test_a_body_cut_short_is_not_whole(self, rig: Rig, scheme: str, sent: bytes) -> None:
        reply = _read_until_closed(rig, scheme, sent)
        assert (reply.status, reply.is_whole) == (200, False)

    def test_a_large_exchange_over_tls_is_whole(self, rig: Rig) -> None:
        sent, answer = bytes(8_000_000), b"x" * 1_000_000
        behaviour = answers(HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(answer), answer))
        receiver = rig.receiver(behaviour, tls=rig.certificate("hook.test"))
        reply = rig.send(receiver.port, "https://hook.test", body=sent, max_reply_bytes=len(answer))
        assert (len(receiver.requests[0].body), len(reply.body)) == (len(sent), len(answer))
        assert reply.is_whole

    def test_a_silent_tls_receiver_times_out(self, rig: Rig) -> None:
        receiver = rig.receiver(never_answers, tls=rig.certificate("hook.test"))
        assert (
            rig.send(receiver.port, "https://hook.test", timeout_ms=SHORT_MS).failure == "timeout"
        )

    def test_a_head_cut_short_is_no_answer(self, rig: Rig) -> None:
        assert _read_until_closed(rig, "http", HEAD + b"X: y\r\n").failure

    @pytest.mark.parametrize("length", [b"2\r\nContent-Length: 3", b"2, 3", b"-2", b"two"])
    def test_an_unclear_length_is_invalid(self, rig: Rig, length: bytes) -> None:
        receiver = rig.receiver(answers(HEAD + b"Content-Length: %s\r\n\r\nok!" % length))
        assert rig.send(receiver.port).failure == "invalid_response"

    @pytest.mark.parametrize("length", [b"2\r\nContent-Length: 2", b"2, 2"])
    def test_a_repeated_length_counts_once(self, rig: Rig, length: bytes) -> None:
        receiver = rig.receiver(answers(HEAD + b"Content-Length: %s\r\n\r\nok" % length))
        reply = rig.send(receiver.port)
        assert (reply.status, reply.body, reply.is_whole) == (200, b"ok", True)

    def test_chunks_overrule_a_length(self, rig: Rig) -> None:
        head = HEAD + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"
        reply = rig.send(rig.receiver(answers(head + b"2\r\nok\r\n0\r\n\r\n")).port)
        assert (reply.body, reply.is_whole) == (b"ok", True)

    def test_a_folded_header_is_one_value(self, rig: Rig) -> None:
        folded = b"Retry-After:\r\n 7\r\nX-Note: a\r\n\tb: c\r\nContent-Length: 0\r\n\r\n"
        reply = rig.send(rig.receiver(answers(HEAD + folded)).port)
        assert reply.headers == {"retry-after": "7", "x-note": "a b: c", "content-length": "0"}

    def test_a_long_head_is_read(self, rig: Rig) -> None:
        reply = _read_until_closed(rig, "http", HEAD + b"X: %s\r\n\r\nok" % (b"y" * 60_000))
        assert (len(reply.headers["x"]), reply.body) == (60_000, b"ok")

    def test_a_coding_other_than_chunks_keeps_the_status(self, rig: Rig) -> None:
        sent = HEAD + b"Transfer-Encoding: identity\r\n\r\nok"
        assert _read_until_closed(rig, "http", sent).status == 200

    @pytest.mark.parametrize("line", [b"X Y: z", b"X : z", b"X(y): z", b"X: \xff", b"X: \x01"])
    @pytest.mark.parametrize(
        "rest",
        [b"Content-Length: 2\r\n\r\nok", b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"],
    )
    def test_a_sloppy_header_spoils_nothing_else(self, rig: Rig, line: bytes, rest: bytes) -> None:
        sent = HEAD + b"A: 1\r\n%s\r\nB: 2\r\n%s\r\n%s" % (line, line, rest)
        reply = rig.send(rig.receiver(answers(sent)).port)
        assert (reply.status, reply.body, reply.is_whole) == (200, b"ok", True)
        assert (reply.headers["a"], reply.headers["b"]) == ("1", "2")
