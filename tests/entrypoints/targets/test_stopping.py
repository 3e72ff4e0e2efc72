"""Stopping a run, with real commands and sockets."""

import pytest

from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.management.stopping import stop_run
from tests.entrypoints.targets.rig import SOON
from tests.entrypoints.targets.test_long_work import is_gone, outcomes, sleeper, turn


def stop(program):
    def stop_the_open_run(tx):
        job = tx.get(JOBS, next(tx.scan(JOBS)).id)
        stop_run(tx, job, job.open_runs[0])

    program._runner()._current_worker()._engine.transact(stop_the_open_run)


@pytest.mark.parametrize("timeout_sec", [30, 3600])
def test_a_command_is_ended_with_its_children_and_not_run_again(program, tmp_path, timeout_sec):
    pids = sleeper(program, tmp_path)
    program.ensure_job("job", SOON, target="it", timeout_sec=timeout_sec, retry_max_attempts=3)
    turn(program, 2, until=pids)
    turn(program, 5)
    assert not is_gone(pids()[0])
    stop(program)
    turn(program, 5, until=lambda: is_gone(pids()[0]))
    turn(program, 120)
    assert (program.last()["status"], program.last()["final_reason"]) == (
        "cancelled",
        "run_stopped",
    )
    assert (outcomes(program), len(pids())) == (["cancelled"], 1)


def test_a_long_request_is_let_go_and_its_late_answer_ignored(program, server):
    server.may_answer.clear()
    program.ensure_target("it", url=server.url)
    program.ensure_job("job", {"interval_sec": 60}, target="it", timeout_sec=3600)
    turn(program, 60, until=lambda: server.got)
    stop(program)
    turn(program, 5)
    assert program._runner()._current_worker()._sender.load == 0
    server.may_answer.set()
    turn(program, 55, until=lambda: program.last()["status"] == "succeeded")
    assert [run["status"] for run in program.runs("job")] == ["succeeded", "cancelled"]
