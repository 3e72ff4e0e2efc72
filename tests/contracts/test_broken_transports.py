"""Transports with one fault each. They too reach only the loopback ports that the rig holds."""

import gzip
import logging
from ipaddress import ip_network

import pytest

from agentcron.adapters.transport.urllib3 import Urllib3Transport
from agentcron.contracts import TransportContract as Contract
from agentcron.contracts.receivers import HEAD, can_bind
from agentcron.contracts.transport_messages import CHUNKED
from agentcron.contracts.transport_rig import REFUSED, open_rig
from agentcron.core.wire.addresses import AddressGuard


class AddsAUserAgent(Urllib3Transport):
    def submit(self, request):
        super().submit(request._replace(headers={**request.headers, "User-Agent": "library/1"}))


class LogsTheUrl(Urllib3Transport):
    def submit(self, request):
        logging.getLogger(__name__).debug("sending to %s", request.url)
        super().submit(request)


class ReadsPastTheLimit(Urllib3Transport):
    def submit(self, request):
        super().submit(request._replace(max_reply_bytes=request.max_reply_bytes + 1))


class GivesUpEarly(Urllib3Transport):
    def submit(self, request):
        super().submit(request._replace(timeout_ms=0))


class UnpacksBodies(Urllib3Transport):
    def collect(self, wait_ms=0):
        return [r._replace(body=gzip.decompress(r.body)) for r in super().collect(wait_ms)]


class CallsEveryBodyWhole(Urllib3Transport):
    def collect(self, wait_ms=0):
        return [r._replace(is_whole=True) for r in super().collect(wait_ms)]


class CallsEveryRequestUnsent(Urllib3Transport):
    def collect(self, wait_ms=0):
        return [r._replace(is_unsent=True) for r in super().collect(wait_ms)]


class FollowsUp(Urllib3Transport):
    """Sends a second request if `follow_up` makes one of the reply."""

    def submit(self, request):
        super().submit(request)
        (reply,) = super().collect(request.timeout_ms)
        if again := self.follow_up(request, reply):
            super().submit(again)
            (reply,) = super().collect(request.timeout_ms)
        self._reply = reply

    def collect(self, wait_ms=0):
        return [self._reply]


class FollowsRedirects(FollowsUp):
    def follow_up(self, request, reply):
        return reply.status == 307 and request._replace(url=reply.headers["location"])


class RetriesByItself(FollowsUp):
    def follow_up(self, request, reply):
        return reply.failure and request


class CallsEveryFailureAConnectionError(Urllib3Transport):
    def collect(self, wait_ms=0):
        replies = super().collect(wait_ms)
        return [r._replace(failure=r.failure and "connection_error") for r in replies]


class TrustsAllOfLoopback(Urllib3Transport):
    def __init__(self, guard, **options):
        super().__init__(AddressGuard([ip_network("127.0.0.0/8")]), **options)


@pytest.fixture
def rig(broken, tmp_path):
    def make_transport(guard, ca_bundle, resolve):
        return broken(guard, ca_bundle=ca_bundle, resolve=resolve)

    with open_rig(make_transport, tmp_path) as rig:
        yield rig


@pytest.mark.parametrize(
    ("broken", "test", "arguments"),
    [
        (AddsAUserAgent, Contract.test_sends_the_request_as_given_and_adds_only_the_framing, []),
        (ReadsPastTheLimit, Contract.test_a_flooded_body_is_cut_at_the_limit, [HEAD + b"\r\n"]),
        (GivesUpEarly, Contract.test_a_body_cut_short_by_the_deadline_keeps_its_status, []),
        (UnpacksBodies, Contract.test_does_not_unpack_a_body, []),
        (CallsEveryBodyWhole, Contract.test_a_body_cut_short_is_not_whole, ["http", CHUNKED]),
        (CallsEveryRequestUnsent, Contract.test_the_deadline_covers_every_step, []),
        (FollowsRedirects, Contract.test_follows_no_redirect, []),
        (RetriesByItself, Contract.test_no_http_reply_costs_one_send, [b"", "connection_error"]),
        (CallsEveryFailureAConnectionError, Contract.test_an_unknown_root_is_a_tls_error, []),
        pytest.param(
            TrustsAllOfLoopback,
            Contract.test_a_refused_address_is_never_connected_to,
            ["hook.test"],
            marks=pytest.mark.skipif(not can_bind(REFUSED), reason="needs more loopback addresses"),
        ),
    ],
)
def test_a_broken_transport_is_caught(rig, test, arguments):
    with pytest.raises(AssertionError):
        test(None, rig, *arguments)


@pytest.mark.parametrize("broken", [LogsTheUrl])
def test_a_logged_secret_is_caught(rig, caplog):
    with pytest.raises(AssertionError, match="sending to"):
        Contract.test_logs_no_url_or_header(None, rig, caplog)
