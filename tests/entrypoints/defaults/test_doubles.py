"""Slow handlers and restored stores."""

import asyncio
import shutil
import threading
from contextlib import closing

import pytest

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.adapters.transport import handlers
from agentcron.adapters.transport.handlers import HandlerTransport
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.ports.transport import Request
from tests.entrypoints.defaults.kinds import Embedded, Site, every_kind
from tests.support.service import eventually
from tests.support.world import MINUTE


def test_nothing_starts_beside_a_handler_that_outlasts_its_timeout():
    it = Embedded(timeout_ms=1000, overlap="skip")
    may_end = threading.Event()
    it.scheduler.handler("work")(lambda trigger: it.got.append(trigger) or may_end.wait())
    try:
        it.run(16 * MINUTE)
        assert (len(it.got), it.state()) == (1, ("failing", "still_running"))
    finally:
        may_end.set()
    eventually(lambda: it.run(100) or it.statuses()[0] == "succeeded")
    assert (it.statuses(), it.state()) == (["succeeded", "missed", "missed"], ("fine", None))


def test_a_coroutine_is_cancelled_before_its_retry():
    it = Embedded(once_ms=MINUTE, timeout_ms=1000)
    events = []

    @it.scheduler.handler("work")
    async def work(trigger):
        events.append("began")
        try:
            if trigger["attempt"] == 1:
                await asyncio.Event().wait()
        finally:
            events.append("ended")

    eventually(lambda: it.run(MINUTE) or it.statuses() == ["succeeded"])
    assert events == ["began", "ended", "began", "ended"]
    assert it.runs()[0]["deliveries"][0]["error"] == "timeout"


@every_kind
@pytest.mark.parametrize(
    "timing", [{}, {"once_ms": 5 * MINUTE}, {"cron": "5 * * * *", "jitter_sec": 30}]
)
def test_after_a_restore_an_occurrence_keeps_its_delivery_id(kind, timing, tmp_path):
    live, backup = tmp_path / "live", tmp_path / "backup"
    live.mkdir()
    with closing(SqliteStore(str(live / "agentcron.db"))) as store:
        it = kind(Site(store), **timing)
        store.close()
        shutil.copytree(live, backup)
        it.run(7 * MINUTE)
        store.close()
        shutil.copyfile(backup / "agentcron.db", live / "agentcron.db")
        it.restart()
        it.run()
    first, second = it.got
    assert first["delivery_id"] == second["delivery_id"]


@every_kind
def test_other_occurrences_and_runs_on_request_have_other_ids(kind):
    it = kind()
    it.run(10 * MINUTE)
    for _ in range(2):
        it.run_now()
        it.run()
    assert len({trigger["delivery_id"] for trigger in it.got}) == 4


def test_a_handler_that_never_got_a_thread_is_away_and_not_at_fault(monkeypatch):
    monkeypatch.setattr(handlers, "MAX_THREADS", 1)
    may_end, url = threading.Event(), "handler:work"
    with closing(HandlerTransport({url: lambda _: may_end.wait()}, RecordingTransport())) as it:
        for name, timeout_ms in (("busy", 60_000), ("waiting", 0)):
            it.submit(Request(name, url, {"X-Cronjob-Delivery-Id": name}, b"{}", timeout_ms))
        may_end.set()
        ended = {}
        while len(ended) < 2:
            ended |= {r.request_id: r for r in it.collect(100) if not r.is_still_running}
    assert [(r.status, r.is_unsent) for r in ended.values()] == [(200, False), (None, True)]
