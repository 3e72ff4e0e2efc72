import signal
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from agentcron.adapters.storage.urls import sqlite_path
from tests.support.service import eventually, is_running

pytestmark = pytest.mark.integration


def test_sigterm_lets_an_attempt_in_flight_finish_and_frees_the_port_meanwhile(start, receiver):
    service = start()
    receiver.may_answer.clear()
    job = service.register(receiver.url, timeout_ms=30_000)
    receiver.next_trigger()
    api = service.child("api")

    service.process.terminate()
    eventually(lambda: not is_running(api))
    job.service = start("api", bind=service.address)
    assert job.wait_for_run("pending")["deliveries"][0]["outcome"] == "in_flight"
    assert service.process.poll() is None
    receiver.may_answer.set()

    assert service.wait() == 0
    assert job.wait_for_run("succeeded")["attempts"] == 1


def test_a_second_ctrl_c_does_not_wait(start, receiver):
    service = start()
    receiver.may_answer.clear()
    service.register(receiver.url, timeout_ms=30_000)
    receiver.next_trigger()
    processes = service.processes()

    def interrupt():
        service.process.send_signal(signal.SIGINT)
        return service.process.poll() is not None

    eventually(interrupt)
    assert not service.events("worker stopped")
    eventually(lambda: not any(map(is_running, processes)))


def test_killed_children_are_restarted_and_no_request_is_refused(start, receiver):
    service = start().wait_until_ready()
    children = service.processes()[1:]

    service.child("api").kill()
    service.child("worker").kill()
    eventually(lambda: not any(map(is_running, children)))

    job = service.register(receiver.url)
    assert receiver.next_trigger().is_signed_with(job.secret)
    assert sorted(event["child"] for event in service.events("child died")) == ["api", "worker"]


def test_stalled_children_are_restarted_but_not_after_the_machine_sleeps(start):
    stall_sec = 4
    service = start(stall_sec=stall_sec).wait_until_ready()
    api, worker, processes = service.child("api"), service.child("worker"), service.processes()
    stalls_at_start = len(service.events("child stalled"))

    for process in processes:
        process.suspend()
    time.sleep(stall_sec + 0.5)
    for process in processes:
        process.resume()
        time.sleep(0.1)  # The supervisor wakes first, and sees only silence.
    assert len(service.events("child stalled")) == stalls_at_start

    api.suspend()
    worker.suspend()
    eventually(lambda: not is_running(api) and not is_running(worker))
    eventually(lambda: service.events("worker started")[-1]["pid"] != worker.pid)
    service.wait_until_ready()
    assert {event["child"] for event in service.events("child stalled")} == {"api", "worker"}


def test_a_killed_supervisor_leaves_no_orphan(start):
    service = start().wait_until_ready()
    eventually(lambda: len(service.processes()) == 4)
    processes = service.processes()

    service.process.kill()

    try:
        eventually(lambda: not any(map(is_running, processes)))
    finally:
        for orphan in filter(is_running, processes):
            orphan.kill()
    assert service.events("worker stopped")


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_trigger_due_while_the_store_is_locked_leaves_afterwards(start, store_url, receiver):
    service = start()
    job = service.register(receiver.url, service.soon(2000))

    with closing(sqlite3.connect(sqlite_path(store_url), timeout=30)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        time.sleep(3)
        assert job.get()["job_id"] == job.id

    assert receiver.next_trigger().is_signed_with(job.secret)
    assert job.wait_for_run("succeeded")["attempts"] == 1
    assert not service.events("child died")


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_worker_waits_for_a_store_that_is_away(start, tmp_path):
    with closing(sqlite3.connect(tmp_path / "away.db")) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        worker = start("worker", settings={"STORE": f"sqlite:///{tmp_path}/away.db"})
        eventually(lambda: worker.events("waiting for the store"))

    eventually(lambda: worker.events("worker started"))
    assert worker.stop() == 0


def test_a_wrong_key_stops_every_command(start):
    start("api").call("GET", "/status")

    wrong_key = {"SECRET_KEY": "another key, which is also long enough"}
    for service in [start(name, settings=wrong_key) for name in ("serve", "api", "worker")]:
        assert service.wait() == 1
        (line,) = service.log.splitlines()
        assert "AGENTCRON_SECRET_KEY" in line
        assert service.output == ""


def test_a_port_in_use_stops_the_start(start):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        service = start(bind=f"127.0.0.1:{occupant.getsockname()[1]}")

        assert service.wait() == 1
        (line,) = service.log.splitlines()
        assert "the port is in use" in line
