"""A transport with no store: each trigger is signed and sent, and nothing is kept."""

import gc
from contextlib import closing, contextmanager

import pycurl

from agentcron.core.ports.transport import Request
from agentcron.core.worker.lanes import USUAL_SLOTS
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.settings import Settings
from tests.benchmarks.load import INSTANT_MS, Delays, trigger
from tests.benchmarks.ours import real_ms

TIMEOUT_MS = 10_000
CONNECTING_MS = 500
LOOP_HANDLES = 32


def run_bare(bench, load, receiver, transport_name):
    """Like a worker, it connects ahead, and keeps a limited number of requests in flight."""
    container = Container()
    environment = {f"AGENTCRON_{k}": v for k, v in bench.settings(transport_name).items()}
    container.settings.override(Settings.from_environment(environment))
    window = USUAL_SLOTS
    messages = [(due.url, trigger(n, due.after_ms)) for n, due in enumerate(load)]
    tail = receiver.tail()
    with closing(container.transport()) as transport, _no_collections():
        transport.prepare(load[0].url, window)
        transport.collect(CONNECTING_MS)
        in_flight = 0
        offset_ms = INSTANT_MS - real_ms()
        for url, message in messages:
            while in_flight == window:
                in_flight -= len(transport.collect(TIMEOUT_MS))
            headers, body = message.stamp(real_ms() + offset_ms)
            transport.submit(Request(message.delivery_id, url, headers, body, TIMEOUT_MS))
            in_flight += 1
        while in_flight:
            in_flight -= len(transport.collect(TIMEOUT_MS))
    return Delays.of(load, tail.arrivals(), offset_ms)


def run_curl_loop(load, receiver):
    """The limit: libcurl with no guard, deadline or look at a reply."""
    messages = [(due.url, trigger(n, due.after_ms)) for n, due in enumerate(load)]
    tail = receiver.tail()
    with closing(pycurl.CurlMulti()) as multi, _no_collections():
        free = [pycurl.Curl() for _ in range(LOOP_HANDLES)]
        for curl in free:
            curl.setopt(pycurl.PROXY, "")
        offset_ms = INSTANT_MS - real_ms()
        for url, message in messages:
            while not free:
                free += _ended(multi)
            headers, body = message.stamp(real_ms() + offset_ms)
            curl = free.pop()
            curl.setopt(pycurl.URL, url)
            curl.setopt(pycurl.HTTPHEADER, list(map(": ".join, headers.items())))
            curl.setopt(pycurl.POSTFIELDS, body)
            multi.add_handle(curl)
        while len(free) < LOOP_HANDLES:
            free += _ended(multi)
    return Delays.of(load, tail.arrivals(), offset_ms)


def _ended(multi):
    multi.perform()
    _, succeeded, failed = multi.info_read()
    assert not failed, failed
    for curl in succeeded:
        multi.remove_handle(curl)
    if not succeeded:
        multi.select(1)
    return succeeded


@contextmanager
def _no_collections():
    """A worker puts them off too, and this process holds the results of every earlier row."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
