"""The service and the library behind a real outbound proxy."""

import pytest

from agentcron import Scheduler
from agentcron.adapters.notifier import AppriseNotifier
from agentcron.contracts import receivers
from agentcron.core.ports.notifier import Notification
from tests.support.receiver import PATIENCE_SEC, Receiver
from tests.support.tinyproxy import PASSWORD, tinyproxy

pytestmark = pytest.mark.integration


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/agentcron.db"


@pytest.fixture
def proxy(tmp_path):
    with tinyproxy(tmp_path) as running:
        yield running


def through(proxy):
    return {"OUTBOUND_PROXY": proxy.url, "OUTBOUND_PROXY_NETWORKS": "127.0.0.1"}


def tunnel_to(receiver):
    return f"CONNECT 127.0.0.1:{receiver.server_address[1]}"


@pytest.mark.parametrize("transport", ["urllib3", "curl"])
def test_challenges_and_triggers_go_through_it(start, proxy, receiver, transport):
    service = start(settings=through(proxy) | {"TRANSPORT": transport})
    job = service.register(receiver.url)
    assert receiver.next_trigger().is_signed_with(job.secret)
    assert set(proxy.requests()) == {tunnel_to(receiver)}
    assert PASSWORD not in service.log


def test_alerts_go_through_it(start, proxy):
    with Receiver() as pager:
        alerts = {"ALERT_URL": pager.url, "ALERT_SECRET": "s" * 32, "STATUS_STALE_SEC": "1"}
        start("api", settings=through(proxy) | alerts)
        assert pager.triggers.get(timeout=PATIENCE_SEC).body["payload"]["event"]
    assert set(proxy.requests()) == {tunnel_to(pager)}


@pytest.mark.parametrize("beyond", ["", "127.0.0.1"])
def test_the_library_reaches_loopback_directly_unless_told(proxy, receiver, beyond):
    settings = {"AGENTCRON_OUTBOUND_PROXY": proxy.url, "AGENTCRON_OUTBOUND_PROXY_NETWORKS": beyond}
    with Scheduler("memory://", allow_networks="127.0.0.1", settings=settings) as scheduler:
        scheduler.ensure_job("a", {"delay_sec": 1}, webhook_url=receiver.url)
        receiver.triggers.get(timeout=PATIENCE_SEC)
    assert proxy.requests() == ([tunnel_to(receiver)] if beyond else [])


def test_notifications_follow_the_usual_variables(proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "elsewhere.test")
    notifier = AppriseNotifier()
    with receivers.Receiver(receivers.answers_and_hangs_up(receivers.OK)) as chat:
        notifier.submit(Notification("n", f"json://127.0.0.1:{chat.port}/", "", "Hello", 30_000))
        assert [reply.status for reply in notifier.collect(30_000)] == [200]
    notifier.close()
    assert proxy.requests() == [f"POST http://127.0.0.1:{chat.port}/"]
