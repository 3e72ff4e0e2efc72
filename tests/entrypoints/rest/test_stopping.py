import pytest

from tests.support.agents import AgentWorld
from tests.support.world import MINUTE, SECOND, reply


@pytest.fixture
def world():
    world = AgentWorld()
    world.uses_additions = True
    return world


def stop(job):
    return job.call("POST", f"/runs/{job.runs()[-1]['run_id']}/stop")


@pytest.mark.parametrize("answer", [None, reply(503), reply(202)])
def test_a_stopped_run_is_not_retried_and_is_no_failure(world, answer):
    world.on_trigger = lambda _: answer
    job = world.job(schedule={"interval_sec": 3600}, completion_timeout_sec=60)
    job.call("POST", "/run")
    world.tick(SECOND)
    stopped = stop(job).json
    assert (stopped["status"], stopped["final_reason"]) == ("cancelled", "run_stopped")
    assert stop(job).json == stopped

    world.on_trigger = lambda _: reply()
    world.downtime(0)
    world.run(50 * MINUTE)
    assert len(world.triggers) == 1
    assert job.call("GET", "/condition").json["state"] == "fine"
    world.run(10 * MINUTE)
    assert [run["status"] for run in job.runs()] == ["cancelled", "succeeded"]


def test_a_run_that_has_ended_stays_as_it_is(world):
    job = world.job()
    world.run(MINUTE)
    assert stop(job).status_code == 409
    assert job.runs()[0]["status"] == "succeeded"
