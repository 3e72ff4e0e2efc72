import threading
import time

from agentcron.adapters.transport import watcher
from agentcron.contracts.receivers import OK
from tests.adapters.transport.waiting import wait_until


class ReadsOnTheCallersThread:
    """Tests for a transport that reads replies only during `collect`."""

    def test_a_reply_left_unread_is_no_timeout(self, rig, monkeypatch):
        may_answer, answered = threading.Event(), threading.Event()
        receiver = rig.receiver(
            lambda peer: (may_answer.wait(10), peer.sock.sendall(OK), answered.set())
        )
        rig.submit(receiver.port)
        wait_until(rig, lambda: receiver.requests)
        may_answer.set()
        assert answered.wait(10)
        monotonic = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 60)
        assert [reply.status for reply in rig.transport.collect()] == [200]

    def test_a_slow_reply_is_heard_once_its_socket_is_parked(self, rig, monkeypatch):
        monkeypatch.setattr(watcher, "_PARK_AFTER_SEC", 0)
        receiver = rig.receiver(lambda peer: None)
        for count in (1, 2):
            rig.submit(receiver.port)
            wait_until(rig, lambda count=count: len(receiver.requests) == count)
            assert not any(rig.transport.collect() for _ in range(3))
            receiver.peers[0].sock.sendall(OK)
            assert rig.collect(1)[0].status == 200
