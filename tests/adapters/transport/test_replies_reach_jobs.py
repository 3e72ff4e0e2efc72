"""Replies cross a real socket and a real transport on their way to the worker."""

import gzip

import pytest

from agentcron.adapters.transport.curl import CurlTransport
from agentcron.adapters.transport.urllib3 import Urllib3Transport
from agentcron.contracts.receivers import (
    HEAD,
    Peer,
    answers_and_hangs_up,
    black_hole,
    never_answers,
)
from agentcron.contracts.transport_messages import CHUNKED, SHORT_MS
from agentcron.contracts.transport_rig import ALLOWED, open_rig
from agentcron.core.delivery.retries import is_away
from tests.core.subjects import JobSubject, directive, new_world
from tests.core.watches.watched import Watched
from tests.support.world import echo


@pytest.fixture(params=[Urllib3Transport, CurlTransport])
def rig(request, tmp_path):
    def make_transport(guard, ca_bundle, resolve):
        return request.param(guard, ca_bundle=ca_bundle, resolve=resolve)

    with open_rig(make_transport, tmp_path) as rig:
        yield rig


@pytest.fixture
def over_the_wire(rig):
    def answer(asked, sent):
        port = rig.receiver(answers_and_hangs_up(sent)).port
        return rig.send(port, max_reply_bytes=asked.max_reply_bytes)

    return answer


def gzipped(body):
    packed = gzip.compress(body)
    return HEAD + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(packed), packed)


def short_of_chunks(body):
    return CHUNKED + b"%x\r\n%s\r\n" % (len(body), body)


def short_of_length(body):
    return HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(body) + 1, body)


def sloppy(body):
    return gzipped(body).replace(HEAD, HEAD + b"X Y: z\r\n")


each_form = pytest.mark.parametrize(
    ("form", "counts"),
    [(gzipped, True), (sloppy, True), (short_of_chunks, False), (short_of_length, False)],
)


@each_form
def test_an_echo_counts_only_if_whole(world, over_the_wire, form, counts):
    world.on_challenge = lambda asked: over_the_wire(asked, form(echo(asked).body))
    job = world.pending_job()
    world.run()
    assert ("hmac_secret" in job.poll().json) == counts


@each_form
def test_a_directive_counts_only_if_whole(over_the_wire, form, counts):
    it = JobSubject(new_world(), steerable=True)
    it.world.on_trigger = lambda asked: over_the_wire(asked, form(directive(stop=True).body))
    it.until(60)
    assert (it.endings(), it.is_on()) == ([("succeeded", None)], not counts)


@each_form
def test_a_watched_number_counts_only_if_whole(over_the_wire, form, counts):
    it = Watched(select="")
    it.world.on_check = lambda asked: over_the_wire(asked, form(b"12"))
    it.until(60)
    expected = ("succeeded", None) if counts else ("failed", "check_invalid_response")
    assert (it.endings(), it.values()) == ([expected], [12] if counts else [])


def test_a_watched_bomb_is_too_large(over_the_wire):
    it = Watched(select="")
    it.world.on_check = lambda asked: over_the_wire(asked, gzipped(b"1" + b" " * 5_000_000))
    it.until(60)
    assert it.endings() == [("failed", "check_reply_too_large")]


def test_a_timeout_is_an_absence_only_before_sending(rig):
    silent = rig.receiver(never_answers).port
    deaf = rig.receiver(never_answers, reads_requests=False).port
    rig.send(rig.receiver().port)  # What an earlier request sent does not count.
    rig.submit(rig.stack.enter_context(black_hole(ALLOWED)), id="connect", timeout_ms=SHORT_MS)
    rig.submit(silent, "http://stuck.test", id="lookup", timeout_ms=SHORT_MS)
    rig.submit(deaf, "https://hook.test", id="handshake", timeout_ms=SHORT_MS)
    rig.submit(deaf, id="send", body=bytes(16_000_000), timeout_ms=1500)
    rig.submit(silent, id="wait", timeout_ms=1500)
    replies = rig.collect(5)
    assert {reply.failure for reply in replies} == {"timeout"}
    assert {r.request_id for r in replies if is_away(r)} == {"lookup", "connect", "handshake"}


def test_a_timeout_while_connecting_again_is_no_absence(rig):
    """The kept connection took the request before it died, so the work may have begun."""
    receiver = rig.receiver(tls=rig.certificate("hook.test"))
    assert rig.send(receiver.port, "https://hook.test").status == 200
    receiver.behaviour = Peer.hang_up
    receiver._serve = never_answers  # The next connection gets no handshake.
    reply = rig.send(receiver.port, "https://hook.test", timeout_ms=1500)
    receiver.peers[-1].sock.close()
    assert (len(receiver.requests), reply.failure, is_away(reply)) == (2, "timeout", False)
