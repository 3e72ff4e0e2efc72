"""What becomes of requests while their caller is busy elsewhere, as in a slow store call."""

import threading

import pytest

from agentcron.contracts.receivers import HEAD, Peer
from agentcron.contracts.transport_messages import SHORT_MS
from agentcron.contracts.transport_rig import ALLOWED, Rig, UsesRig


class Absence(UsesRig):
    @pytest.mark.parametrize("site", [f"http://{ALLOWED}", "https://hook.test"])
    def test_a_whole_exchange_needs_no_collect(self, rig: Rig, site: str) -> None:
        body = bytes(8_000_000)  # More than sockets hold.

        def answer(peer: Peer) -> None:
            peer.sock.sendall(HEAD + b"Connection: close\r\nContent-Length: 8000000\r\n\r\n" + body)
            answered.set()

        answered = threading.Event()
        tls = rig.certificate("hook.test") if site.startswith("https") else None
        rig.submit(rig.receiver(answer, tls=tls).port, site, body=body, max_reply_bytes=len(body))
        assert answered.wait(10)
        (reply,) = rig.collect(1)
        assert (reply.status, reply.is_whole) == (200, True)

    def test_a_deadline_needs_no_collect(self, rig: Rig) -> None:
        arrived = threading.Event()
        receiver = rig.receiver(lambda _: arrived.set())
        rig.submit(receiver.port, timeout_ms=2 * SHORT_MS)
        assert arrived.wait(10)
        assert receiver.peers[0].ended.wait(10)
        assert [reply.failure for reply in rig.collect(1)] == ["timeout"]

    def test_the_caller_comes_back_without_waiting_for_a_silent_receiver(self, rig: Rig) -> None:
        arrived = threading.Event()
        rig.submit(rig.receiver(lambda _: arrived.set()).port, id="silent")
        assert arrived.wait(10)
        assert rig.send(rig.receiver().port, id="next").request_id == "next"
