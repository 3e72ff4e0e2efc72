import subprocess
import sys

import pytest

from agentcron.adapters.transport import curl_handle, resolver
from agentcron.adapters.transport.curl import CurlTransport
from agentcron.contracts.receivers import can_bind
from agentcron.contracts.transport import TransportContract
from agentcron.contracts.transport_rig import ALLOWED, ALSO_ALLOWED
from agentcron.core.base.errors import CannotStart
from agentcron.core.wire.addresses import AddressGuard
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.settings import Settings
from tests.adapters.transport.one_thread import ReadsOnTheCallersThread
from tests.adapters.transport.waiting import wait_until
from tests.support.service import clean_environment


class TestCurlTransport(TransportContract, ReadsOnTheCallersThread):
    def make_transport(self, guard, ca_bundle, resolve):
        return CurlTransport(guard, ca_bundle=ca_bundle, resolve=resolve)

    @pytest.mark.skipif(not can_bind(ALSO_ALLOWED), reason="needs more loopback addresses")
    @pytest.mark.parametrize("copies", [1, 2])
    def test_a_name_that_moves_leaves_its_connection_behind(self, rig, monkeypatch, copies):
        monkeypatch.setattr(resolver, "_CACHE_SEC", 0)
        old = rig.receiver()
        new = rig.receiver(address=ALSO_ALLOWED, port=old.port)
        for address in (ALLOWED, ALSO_ALLOWED):
            rig.names["hook.test"] = [address] * copies
            assert rig.send(old.port).status == 200
        assert (len(old.requests), len(new.requests)) == (1, 1)

    def test_a_hint_looks_the_name_up(self, rig):
        port = rig.receiver().port
        rig.transport.prepare(f"http://hook.test:{port}/", 1)
        wait_until(rig, lambda: rig.lookups == ["hook.test"])

    def test_trusts_the_roots_that_python_finds(self, rig, monkeypatch, tmp_path, request):
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        curl_handle._system_roots.cache_clear()
        request.addfinalizer(curl_handle._system_roots.cache_clear)
        settings = Settings.from_environment(
            {"AGENTCRON_TRANSPORT": "Curl", "AGENTCRON_ALLOW_NETWORKS": ALLOWED}
        )
        rig.transport = Container(settings=settings).transport()
        rig.stack.callback(rig.transport.close)
        assert isinstance(rig.transport, CurlTransport)
        receiver = rig.receiver(tls=rig.certificate(ALLOWED))
        assert rig.send(receiver.port, f"https://{ALLOWED}").status == 200


def test_an_unusable_ca_bundle_stops_the_start(tmp_path):
    with pytest.raises(CannotStart, match="AGENTCRON_CA_BUNDLE"):
        CurlTransport(AddressGuard(), ca_bundle=str(tmp_path / "missing.pem"))


@pytest.mark.parametrize("command", [["worker"], ["serve", "--bind", "127.0.0.1:0"]])
def test_without_pycurl_the_start_names_the_extra(tmp_path, command):
    (tmp_path / "pycurl.py").write_text("raise ImportError")
    environment = {"AGENTCRON_TRANSPORT": "curl", "PYTHONPATH": str(tmp_path)}
    program = "from agentcron.entrypoints.cli.main import main; main()"
    ended = subprocess.run(
        [sys.executable, "-c", program, *command],
        cwd=tmp_path,
        env=clean_environment() | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode != 0
    assert "pip install 'agentcron[curl]'" in ended.stderr
    assert "Traceback" not in ended.stderr
