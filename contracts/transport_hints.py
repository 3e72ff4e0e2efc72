"""What a transport may do, and must not, when told that requests are coming."""

import pytest

from agentcron.contracts.receivers import black_hole, can_bind, closed_port
from agentcron.contracts.transport_rig import ALLOWED, REFUSED, Rig, UsesRig


class Hints(UsesRig):
    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_a_hint_sends_no_request(self, rig: Rig, scheme: str) -> None:
        receiver = rig.receiver(tls=rig.certificate("hook.test") if scheme == "https" else None)
        rig.transport.prepare(f"{scheme}://hook.test:{receiver.port}/", 3)
        assert not rig.transport.collect(100)
        assert rig.send(receiver.port, f"{scheme}://hook.test").status == 200
        assert len(receiver.requests) == 1

    def test_a_hopeless_hint_neither_fails_nor_blocks(self, rig: Rig) -> None:
        with closed_port(ALLOWED) as closed, black_hole(ALLOWED) as silent:
            rig.transport.prepare("not a URL", 1)
            for host in ("stuck.test", "unknown.test", "hook.test"):
                rig.transport.prepare(f"https://{host}:{closed}/", 2)
            rig.transport.prepare(f"https://hook.test:{silent}/", 2)
            assert rig.send(rig.receiver().port).status == 200
            assert not rig.transport.collect()

    @pytest.mark.skipif(not can_bind(REFUSED), reason="needs more loopback addresses")
    @pytest.mark.parametrize("host", ["hook.test", REFUSED])
    def test_a_hint_obeys_the_guard(self, rig: Rig, host: str) -> None:
        forbidden = rig.receiver(address=REFUSED)
        rig.names["hook.test"] = [REFUSED]
        for scheme in ("http", "https"):
            rig.transport.prepare(f"{scheme}://{host}:{forbidden.port}/", 2)
        assert not rig.transport.collect(200)
        assert not forbidden.peers
