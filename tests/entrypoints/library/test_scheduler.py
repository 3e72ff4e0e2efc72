import json
import multiprocessing
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import falcon.testing
import pytest

from agentcron import CannotStart, ManualClock, Refusal, Scheduler
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.wire.signing import header_signature
from tests.support.world import KEY

MINUTE = timedelta(minutes=1)
START = datetime(2027, 1, 1, tzinfo=UTC)


class Program:
    """Each `start()` is the program starting again, on the same store."""

    def __init__(self):
        self.store, self.clock, self.transport = MemoryStore(), ManualClock(), RecordingTransport()
        self.triggers = []

    def start(self, handlers=("work",), **options):
        scheduler = Scheduler(
            self.store, secret_key=KEY, clock=self.clock, transport=self.transport, **options
        )
        for name in handlers:
            scheduler.handler(name)(self.triggers.append)
        return scheduler


@pytest.fixture
def program():
    return Program()


def soon():
    return datetime.now(UTC) + timedelta(seconds=1)


def test_ensuring_again_writes_nothing(program):
    fields = {"webhook_url": "https://a.example/", "outgoing_auth": {"value": "v"}}
    first = program.start().ensure_job("k", MINUTE, **fields)
    stored = list(program.store.dump())
    program.clock.advance(30_000)
    assert program.start().ensure_job("k", {"interval_sec": 60}, **fields) == first
    assert list(program.store.dump()) == stored


def test_a_change_keeps_the_id_the_secret_and_a_pause(program):
    scheduler = program.start()
    job_id = scheduler.ensure_job("k", "@daily", handler="work")["job_id"]
    secret = scheduler.hmac_secret("k")
    scheduler.pause("k")
    changed = scheduler.ensure_job("k", MINUTE, webhook_url="https://a.example/", payload={"n": 2})
    assert (changed["job_id"], changed["status"]) == (job_id, "paused")
    scheduler.resume(job_id)
    scheduler.advance(MINUTE)
    (request,) = program.transport.requests
    body, timestamp = json.loads(request.body), int(request.headers["X-Cronjob-Timestamp"])
    signature = header_signature(secret, timestamp, body["delivery_id"], request.body)
    assert (body["payload"], request.headers["X-Cronjob-Signature"]) == (
        {"n": 2},
        f"v1={signature}",
    )


def test_the_same_timing_keeps_a_due_occurrence_and_a_new_one_logs_it(program):
    scheduler = program.start()
    for key in ("same", "changed"):
        scheduler.ensure_job(key, "@hourly", handler="work")
    program.clock.advance(3_601_000)
    scheduler.ensure_job("same", "0 * * * *", handler="work")
    scheduler.ensure_job("changed", "30 * * * *", handler="work")
    scheduler.step()
    assert [run["status"] for run in scheduler.runs("same")] == ["succeeded"]
    assert [run["final_reason"] for run in scheduler.runs("changed")] == ["schedule_changed"]


def test_a_one_time_job_fires_once_however_often_the_program_starts(program):
    for _ in range(3):
        scheduler = program.start()
        scheduler.ensure_job("k", START + MINUTE, handler="work")
        scheduler.advance(2 * MINUTE)
    assert len(program.triggers) == 1
    assert scheduler.ensure_job("k", START + 9 * MINUTE, handler="work")["status"] == "active"


def test_max_runs_can_go_down_and_up(program):
    scheduler = program.start()
    scheduler.ensure_job("k", MINUTE, handler="work")
    scheduler.advance(3 * MINUTE)
    assert scheduler.ensure_job("k", MINUTE, handler="work", max_runs=2)["status"] == "completed"
    assert scheduler.ensure_job("k", MINUTE, handler="work")["status"] == "active"


def test_a_deleted_key_is_free_again(program):
    scheduler = program.start()
    first = scheduler.ensure_job("k", MINUTE, handler="work")
    scheduler.delete("k")
    assert list(scheduler.jobs()) == []
    with pytest.raises(Refusal, match="No job"):
        scheduler.pause("k")
    second = scheduler.ensure_job("k", MINUTE, handler="work")
    assert [job["job_id"] for job in scheduler.jobs()] == [second["job_id"]] != [first["job_id"]]


@pytest.mark.parametrize(
    ("key", "schedule", "fields", "advice"),
    [
        ("k", MINUTE, {}, "exactly one"),
        ("", MINUTE, {"handler": "h"}, "key must"),
        ("k", MINUTE, {"handler": print}, "handler must be a name"),
        ("k", datetime(2030, 1, 1), {"handler": "h"}, "offset"),  # noqa: DTZ001
        ("k", START - MINUTE, {"handler": "h"}, "future"),
        ("k", MINUTE, {"handler": "h", "paylod": {}}, "'payload'"),
        ("k", MINUTE, {"handler": "h", "payload": {"at": START}}, "plain JSON"),
        ("k", MINUTE, {"handler": "h", "outgoing_auth": {"value": "v"}}, "only for a webhook_url"),
        ("k", MINUTE, {"webhook_url": "https://127.0.0.1/"}, "ALLOW_NETWORKS"),
    ],
)
def test_refusals(program, key, schedule, fields, advice):
    with pytest.raises(Refusal, match=advice):
        program.start().ensure_job(key, schedule, **fields)


def test_a_handler_that_raises_is_retried_and_logged(program):
    scheduler = program.start()

    @scheduler.handler("work")
    async def work(trigger):
        if trigger["attempt"] == 1:
            raise KeyError("not yet")

    scheduler.ensure_job("k", START + MINUTE, handler="work")
    scheduler.advance(5 * MINUTE)
    first, second = scheduler.runs("k")[0]["deliveries"]
    assert (first["response_excerpt"], second["outcome"]) == ("KeyError: 'not yet'", "succeeded")


def test_a_handler_that_hangs_times_out(program):
    scheduler, release = program.start(), threading.Event()
    scheduler.handler("work")(lambda trigger: release.wait())
    scheduler.ensure_job("k", MINUTE, handler="work", timeout_ms=1000, retry_max_attempts=1)
    scheduler.advance(MINUTE)
    release.set()
    assert scheduler.runs("k")[0]["deliveries"][0]["error"] == "timeout"


def test_a_worker_without_the_handler_leaves_its_jobs_alone(program):
    lacking, having = program.start(handlers=()), program.start()
    lacking.ensure_job("k", MINUTE, handler="work")
    lacking.ensure_job("hook", MINUTE, webhook_url="https://a.example/")
    lacking.advance(MINUTE)
    assert (lacking.runs("k"), len(lacking.runs("hook"))) == ([], 1)
    having.step()
    assert [(run["attempts"], run["first_delay_ms"]) for run in having.runs("k")] == [(1, 0)]
    lacking.handler("work")(program.triggers.append)
    lacking.advance(MINUTE)
    assert len(program.triggers) == 2


def test_the_app_links_under_its_prefix(program):
    with pytest.raises(CannotStart, match="public_url"):
        program.start().wsgi_app()
    app = program.start(public_url="https://app.example/cron/").wsgi_app()
    body = {"webhook_url": "https://a.example/", "schedule": {"cron": "@daily"}}
    created = falcon.testing.simulate_post(app, "/v1/jobs", json=body, root_path="/cron").json
    assert created["verification"]["job_url"].startswith("https://app.example/cron/v1/jobs/job_")


def test_run_returns_when_a_handler_stops_it_and_records_that_run():
    scheduler = Scheduler("memory://")
    scheduler.handler("stop")(lambda trigger: scheduler.stop())
    scheduler.ensure_job("k", soon(), handler="stop")
    scheduler.run()
    assert scheduler.runs("k")[0]["status"] == "succeeded"


def test_a_second_stop_waits_for_the_attempts_that_the_first_left_in_flight():
    scheduler, stopped = Scheduler("memory://"), threading.Event()

    @scheduler.handler("stop")
    def stop_and_linger(trigger):
        scheduler.stop()
        stopped.set()
        time.sleep(0.2)

    scheduler.ensure_job("k", soon(), handler="stop")
    with scheduler:
        assert stopped.wait(30)
    assert scheduler.runs("k")[0]["status"] == "succeeded"


def test_it_can_be_started_again_but_not_stepped_meanwhile():
    scheduler, fired = Scheduler("memory://"), threading.Semaphore(0)
    scheduler.handler("work")(lambda trigger: fired.release())
    for key in ("first", "second"):
        scheduler.ensure_job(key, soon(), handler="work")
        with scheduler:
            with pytest.raises(RuntimeError, match="running already"):
                scheduler.step()
            assert fired.acquire(timeout=30)
        scheduler.step()
        assert [run["attempts"] for run in scheduler.runs(key)] == [1]


@pytest.mark.parametrize("act", [Scheduler.stop, lambda scheduler: {START: "no JSON key"}])
def test_a_handler_that_returns_is_not_called_again(program, act):
    scheduler = program.start()
    scheduler.handler("work")(lambda trigger: act(scheduler))
    scheduler.ensure_job("k", START + MINUTE, handler="work")
    scheduler.advance(5 * MINUTE)
    assert [(run["status"], run["attempts"]) for run in scheduler.runs("k")] == [("succeeded", 1)]


def test_stopping_and_starting_reuses_threads(program):
    scheduler, threads = program.start(), set()
    scheduler.handler("work")(lambda trigger: threads.add(threading.current_thread()))
    scheduler.ensure_job("k", MINUTE, handler="work")
    for _ in range(20):
        scheduler.advance(MINUTE)
        scheduler.stop()
    assert 0 < len(threads) < 20


def test_a_generator_is_no_handler(program):
    with pytest.raises(Refusal, match="cannot yield"):
        program.start().handler("work")(lambda trigger: (yield))


def test_a_path_is_no_store(tmp_path):
    with pytest.raises(CannotStart, match=f"sqlite:///{tmp_path}"):
        Scheduler(tmp_path, secret_key=KEY)


def test_forked_processes_share_one_job_and_can_each_work(tmp_path):
    fork = multiprocessing.get_context("fork")
    scheduler, fired, at = Scheduler(f"sqlite:///{tmp_path}/db"), fork.Event(), fork.Barrier(4)

    def child():
        scheduler.handler("work")(lambda trigger: fired.set())
        at.wait()
        scheduler.ensure_job("daily", "@daily", handler="work")
        with scheduler:
            assert fired.wait(30)

    with scheduler:
        children = [fork.Process(target=child) for _ in range(4)]
        for process in children:
            process.start()
        scheduler.ensure_job("once", soon(), handler="work")
        for process in children:
            process.join()
    assert [process.exitcode for process in children] == [0] * 4
    assert sorted(job["key"] for job in scheduler.jobs()) == ["daily", "once"]
    assert [run["attempts"] for run in scheduler.runs("once")] == [1]


def test_importing_and_building_start_nothing_and_load_no_web_framework():
    check = (
        "import agentcron, sys, threading; agentcron.Scheduler('memory://');"
        "assert threading.active_count() == 1;"
        "assert not {'falcon', 'gunicorn', 'click', 'redis'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("when", ["in 20 minutes", "every other Friday at 9", "FREQ=DAILY;COUNT=3"])
def test_a_phrase_or_a_rule_writes_nothing_at_a_later_start(program, when):
    first = program.start().ensure_job("k", when, handler="work")
    stored = list(program.store.dump())
    program.clock.advance(7 * 86_400_000)
    assert program.start().ensure_job("k", when, handler="work") == first
    assert list(program.store.dump()) == stored
