"""Both transports, through tinyproxy and through proxies that misbehave."""

import logging
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_network

import pytest

from agentcron.adapters.transport.curl import CurlTransport
from agentcron.adapters.transport.proxy import parse_proxy
from agentcron.adapters.transport.urllib3 import Urllib3Transport
from agentcron.contracts.receivers import (
    HEAD,
    Peer,
    Receiver,
    answers_and_hangs_up,
    black_hole,
    can_bind,
    closed_port,
    drips,
    floods,
    never_answers,
)
from agentcron.contracts.transport_rig import ALLOWED, ALSO_ALLOWED, REFUSED, open_rig
from agentcron.core.delivery.retries import is_away
from tests.support.tinyproxy import PASSWORD, tinyproxy

LOOPBACK = ("127.0.0.0/8", "::1")
needs_aliases = pytest.mark.skipif(not can_bind(REFUSED), reason="needs more loopback addresses")


@pytest.fixture(params=[CurlTransport, Urllib3Transport])
def through(request, tmp_path):
    """Opens a rig whose receivers lie beyond the proxy."""

    def open_through(url, beyond=LOOPBACK):
        proxy = replace(parse_proxy(url), networks=[ip_network(each) for each in beyond])

        def make(guard, ca_bundle, resolve):
            return request.param(guard, ca_bundle=ca_bundle, resolve=resolve, proxy=proxy)

        return stack.enter_context(open_rig(make, tmp_path))

    with ExitStack() as stack:
        yield open_through


@pytest.fixture
def proxy(tmp_path):
    with tinyproxy(tmp_path) as running:
        yield running


@pytest.mark.integration
class TestThroughTinyproxy:
    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_one_tunnel_to_the_vetted_address_carries_each_request(self, through, proxy, scheme):
        rig = through(proxy.url)
        receiver = rig.receiver(tls=rig.certificate("hook.test") if scheme == "https" else None)
        replies = [rig.send(receiver.port, f"{scheme}://hook.test") for _ in range(2)]
        assert [(reply.status, reply.body) for reply in replies] == [(200, b"ok")] * 2
        assert proxy.requests() == [f"CONNECT {ALLOWED}:{receiver.port}"]
        headers = {b"host": b"hook.test:%d" % receiver.port, b"content-length": b"2"}
        assert receiver.requests == [(b"POST /secret?a=%2f HTTP/1.1", headers, b"{}")] * 2

    def test_the_proxy_may_have_a_name(self, through, proxy):
        rig = through(proxy.url.replace(ALLOWED, "localhost"))
        rig.names["localhost"] = [ALLOWED]
        assert rig.send(rig.receiver().port).status == 200
        assert len(proxy.requests()) == 1

    def test_a_certificate_counts_only_for_the_receivers_name(self, through, proxy):
        rig = through(proxy.url)
        receiver = rig.receiver(tls=rig.certificate(ALLOWED))
        assert rig.send(receiver.port, "https://hook.test").failure == "tls_error"
        assert not receiver.requests

    @needs_aliases
    def test_the_proxy_is_never_asked_for_a_refused_address(self, through, proxy):
        rig = through(proxy.url)
        receiver = rig.receiver()
        forbidden = rig.receiver(address=REFUSED, port=receiver.port)
        rig.names |= {"hook.test": [REFUSED], "other.test": [REFUSED, ALLOWED]}
        rig.transport.prepare(f"https://hook.test:{receiver.port}/", 2)
        assert rig.send(receiver.port).failure == "ssrf_blocked"
        assert rig.send(receiver.port, "http://other.test").status == 200
        assert (proxy.requests(), forbidden.peers) == ([f"CONNECT {ALLOWED}:{receiver.port}"], [])

    @needs_aliases
    def test_an_address_on_this_side_is_reached_directly(self, through, proxy):
        rig = through(proxy.url, beyond=[ALSO_ALLOWED])
        near, far = rig.receiver(), rig.receiver(address=ALSO_ALLOWED)
        for _ in range(2):
            assert rig.send(far.port, f"http://{ALSO_ALLOWED}").status == 200
            assert rig.send(near.port).status == 200
        assert proxy.requests() == [f"CONNECT {ALSO_ALLOWED}:{far.port}"]
        assert list(near.requests[1].headers) == [b"host", b"content-length"]

    @needs_aliases
    @pytest.mark.parametrize("obstacle", [closed_port, black_hole])
    def test_the_next_address_is_tried_and_kept(self, through, proxy, obstacle):
        rig = through(proxy.url)
        receiver = rig.receiver()
        rig.names["hook.test"] = [ALSO_ALLOWED, ALLOWED]
        with obstacle(ALSO_ALLOWED, receiver.port):
            assert [rig.send(receiver.port, timeout_ms=3000).status for _ in range(2)] == [200, 200]
        assert len(proxy.requests()) == 2

    def test_a_burst_does_not_go_round_it(self, through, proxy):
        rig = through(proxy.url)
        receiver = rig.receiver()
        for number in range(80):
            rig.submit(receiver.port, f"http://{ALLOWED}", id=str(number))
        assert {reply.status for reply in rig.collect(80)} == {200}
        assert len(proxy.requests()) >= len(receiver.peers)

    def test_a_wrong_password_is_logged_by_status_alone(self, through, proxy, caplog):
        caplog.set_level(logging.DEBUG)
        rig = through(proxy.url.replace(PASSWORD, "mistaken"))
        reply = rig.send(rig.receiver().port)
        assert (reply.failure, reply.is_unsent) == ("connection_error", True)
        [record] = caplog.records
        assert record.message == "proxy refused"
        assert record.fields in ({"status": 401}, {"status": 407})


@pytest.mark.parametrize(
    ("behaviour", "failure"),
    [
        (answers_and_hangs_up(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n"), "connection_error"),
        (answers_and_hangs_up(b"SSH-2.0\r\n"), "connection_error"),
        (Peer.hang_up, "connection_error"),
        (floods(HEAD, b"X: y\r\n"), "connection_error"),
        (never_answers, "timeout"),
        (drips(HEAD + b"X: "), "timeout"),
    ],
)
def test_a_proxy_that_opens_no_tunnel_is_a_receiver_that_is_away(through, behaviour, failure):
    with Receiver(behaviour) as proxy:
        rig = through(f"{ALLOWED}:{proxy.port}")
        receiver = rig.receiver()
        reply = rig.send(receiver.port, timeout_ms=200 if failure == "timeout" else 10_000)
    assert (reply.failure, reply.is_unsent, is_away(reply)) == (failure, True, True)
    assert not receiver.peers


def test_a_proxy_that_is_down_is_not_gone_round(through, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with closed_port(ALLOWED) as port:
        rig = through(f"{ALLOWED}:{port}")
        reply = rig.send(rig.receiver().port)
    assert (reply.failure, reply.is_unsent) == ("connection_error", True)


def test_a_proxys_200_is_not_the_receivers(through):
    with Receiver(answers_and_hangs_up(HEAD + b"\r\n")) as proxy:
        rig = through(f"{ALLOWED}:{proxy.port}")
        assert rig.send(rig.receiver().port).status is None


@pytest.mark.skipif(not can_bind("::1"), reason="needs IPv6")
def test_the_proxy_is_told_the_address_and_its_own_password_only(through):
    with Receiver(Peer.hang_up) as proxy:
        rig = through(f"http://ada:p%40ss%2541@{ALLOWED}:{proxy.port}")
        port = rig.receiver(address="::1").port
        rig.names["hook.test"] = ["::1"]
        rig.send(port, "https://hook.test", headers={"X-Key": "secret"})
    [(line, headers, _)] = proxy.requests
    assert line == b"CONNECT [::1]:%d HTTP/1.1" % port
    assert headers[b"proxy-authorization"] == b"Basic " + b64encode(b"ada:p@ss%41")
    assert headers.keys() <= {b"host", b"proxy-authorization", b"proxy-connection"}


def test_only_public_addresses_lie_beyond_a_proxy_at_first():
    private = ["127.0.0.1", "::1", "10.1.2.3", "192.168.1.2"]
    assert parse_proxy("proxy:3128").direct(["8.8.8.8", "2600::1", *private]) == private


@pytest.mark.parametrize(
    ("text", "host", "credentials"),
    [
        ("HTTP://Proxy:80/", "proxy", None),
        ("[::1]:80", "::1", None),
        ("http://token@proxy:80", "proxy", b"token:"),
        ("ada:p@ss/w#rd:1@proxy:80", "proxy", b"ada:p@ss/w#rd:1"),
    ],
)
def test_a_proxy_is_read_as_people_write_it(text, host, credentials):
    proxy = parse_proxy(text)
    assert (proxy.url.host, proxy.url.port, proxy.credentials) == (host, 80, credentials)
    assert "ada" not in repr(proxy)


@pytest.mark.parametrize(
    "form",
    ["https://{}p:1", "socks5h://{}p:1", "http://{}p", "{}p:0", "{}p:1/a.pac", "http://{}p q:1"],
)
def test_a_proxy_that_cannot_be_used_is_refused_without_its_password(form):
    with pytest.raises(ValueError, match="must be an HTTP proxy") as refusal:
        parse_proxy(form.format("ada:hunter2@"))
    assert "hunter2" not in str(refusal.value)
