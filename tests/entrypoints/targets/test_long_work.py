"""Work that lasts, under a worker whose turns the test takes for it."""

import asyncio
import threading
import time

import psutil
import pytest

from agentcron import Scheduler
from agentcron.core.worker import worker as worker_module
from tests.entrypoints.targets.rig import SOON, Program


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(worker_module, "STOP_GRACE_MS", 100)


def turn(program, seconds=0, until=lambda: True):
    """Unlike `advance`, it lets time pass while sends are in flight."""
    worker = program._runner()._current_worker()
    for _ in range(seconds):
        program.clock.advance(1000)
        worker.step()
        worker.step()
    give_up_at = time.monotonic() + 30
    while not until():
        assert time.monotonic() < give_up_at
        worker.step()
        worker._sender.collect(10)


def outcomes(program, key="job"):
    return [delivery["outcome"] for delivery in program.runs(key)[0]["deliveries"]]


def sleeper(program, folder):
    """A command that starts a child, and notes its process id."""
    script = "sleep 600 & echo $! >> pids; wait"
    program.ensure_target("it", command=["sh", "-c", script], cwd=str(folder))
    pids = folder / "pids"
    return lambda: list(map(int, pids.read_text().split())) if pids.exists() else []


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_request_can_last_for_an_hour_and_overlaps_nothing(program, server):
    server.may_answer.clear()
    program.ensure_target("it", url=server.url)
    program.ensure_job("job", {"interval_sec": 2400}, target="it", timeout_sec=7200)
    turn(program, 2400, until=lambda: server.got)
    turn(program, 3600)
    server.may_answer.set()
    turn(program, until=lambda: program.runs("job")[-1]["status"] == "succeeded")
    assert [run["final_reason"] for run in program.runs("job")] == ["overlap", None]
    assert len(server.got) == 1


def test_with_200_slow_runs_open_a_lone_job_is_on_time(program, server):
    server.may_answer.clear()
    program.ensure_target("it", url=server.url)
    program.handler("quick")(lambda _: None)
    for n in range(200):
        program.ensure_job(f"slow{n}", SOON, target="it")
    program.ensure_job("job", {"delay_sec": 60}, handler="quick")
    turn(program, 3, until=lambda: len(server.got) == 200)
    turn(program, 57, until=lambda: program.last()["status"] == "succeeded")
    assert program.last()["first_delay_ms"] == 0
    assert {tuple(outcomes(program, f"slow{n}")) for n in range(200)} == {("in_flight",)}


def test_a_timeout_stops_a_command_and_its_children(program, tmp_path):
    pids = sleeper(program, tmp_path)
    assert program.once("it", timeout_sec=1)["final_reason"] == "timeout"
    assert all(map(is_gone, pids()))


def test_a_stop_ends_a_command_and_the_next_worker_starts_it_again_at_once(program, tmp_path):
    pids = sleeper(program, tmp_path)
    program.ensure_job("job", SOON, target="it")
    turn(program, 1, until=pids)
    program.stop()
    assert is_gone(pids()[0]) and outcomes(program) == ["lost", "scheduled"]
    turn(program, 1, until=lambda: len(pids()) == 2)


def test_a_silent_workers_run_is_taken_over_within_20_s_once_its_command_is_gone(tmp_path):
    frozen, other = (Program(f"sqlite:///{tmp_path}/a.db") for _ in range(2))
    pids = sleeper(frozen, tmp_path)
    frozen.ensure_job("job", SOON, target="it")
    turn(frozen, 1, until=pids)
    turn(other, 20, until=lambda: len(pids()) == 2)
    assert [is_gone(pid) for pid in pids()] == [True, False]
    turn(frozen, 20, until=lambda: not frozen._runner()._current_worker()._sender.load)
    assert outcomes(other) == ["lost", "in_flight"] and not is_gone(pids()[1])
    other.stop()


def test_async_handlers_run_on_the_programs_loop_and_are_cancelled_when_it_leaves():
    async def main():
        scheduler, started, seen = Scheduler("memory://"), asyncio.Event(), []

        @scheduler.handler("work")
        async def work(trigger):
            try:
                started.set()
                await asyncio.sleep(600)
            finally:
                seen.append(asyncio.get_running_loop())

        scheduler.ensure_job("job", "@yearly", handler="work", timeout_sec=900)
        scheduler.run_now("job")
        async with scheduler:
            await started.wait()
        assert seen == [asyncio.get_running_loop()]
        assert outcomes(scheduler) == ["lost", "scheduled"]

    asyncio.run(main())


def test_a_run_that_is_asked_for_waits_for_the_one_under_way(program, server):
    server.may_answer.clear()
    program.ensure_target("it", url=server.url)
    program.ensure_job("job", {"interval_sec": 600}, target="it")
    program.run_now("job")
    program.run_now("job")
    turn(program, 60, until=lambda: server.got)
    assert sorted(run["attempts"] for run in program.runs("job")) == [0, 1]
    server.may_answer.set()
    program.wait(10)
    assert [run["status"] for run in program.runs("job")] == ["succeeded"] * 2


def test_a_one_time_job_waits_for_its_run_under_way(program, server):
    server.may_answer.clear()
    program.ensure_target("it", url=server.url)
    program.ensure_job("job", {"delay_sec": 30}, target="it")
    program.run_now("job")
    turn(program, 60, until=lambda: server.got)
    assert sorted(run["attempts"] for run in program.runs("job")) == [0, 1]
    server.may_answer.set()
    program.wait(10)
    assert [run["status"] for run in program.runs("job")] == ["succeeded"] * 2


def test_a_handler_that_may_take_long_overlaps_nothing(program):
    may_end = threading.Event()
    program.handler("work")(lambda _: may_end.wait(30))
    program.ensure_job("job", {"interval_sec": 60}, handler="work", timeout_sec=600)
    turn(program, 70)
    program.run_now("job")
    turn(program, 60)
    runs = program.runs("job")
    may_end.set()
    assert [(run["final_reason"], run["attempts"]) for run in runs] == [
        ("overlap", 0),
        (None, 0),
        (None, 1),
    ]


def test_deleting_a_job_stops_its_command(program, tmp_path):
    pids = sleeper(program, tmp_path)
    job_id = program.ensure_job("job", SOON, target="it")["job_id"]
    turn(program, 1, until=pids)
    program.delete(job_id)
    turn(program, 5, until=lambda: is_gone(pids()[0]))
    program.wait(60)
    assert len(pids()) == 1
