"""Runs whose workers keep dying stay owed, up to a limit."""

from agentcron.core.jobs.lifecycle import MAX_OWED_RUNS
from tests.support.world import MINUTE, SECOND, World, reply


def test_runs_that_kill_their_workers_stay_owed_but_do_not_pile_up():
    world = World()
    job = world.job(schedule={"cron": "* * * * *"}, timeout_ms=1000)
    world.on_trigger = lambda request: None

    def lose_every_attempt(minutes):
        for _ in range(minutes * 4):
            world.downtime(15 * SECOND)
            world.worker.step()
        return [status for (status,) in job.runs("status")]

    assert lose_every_attempt(MAX_OWED_RUNS + 1) == ["pending"] * (MAX_OWED_RUNS + 1)
    assert "superseded" in lose_every_attempt(1)
    statuses = lose_every_attempt(2 * MAX_OWED_RUNS)
    assert statuses.count("pending") <= MAX_OWED_RUNS + 2

    world.on_trigger = lambda request: reply()
    world.restart_worker()
    world.run(61 * MINUTE)
    recovered = [status for (status,) in job.runs("status")][: len(statuses)]
    assert recovered == ["succeeded" if each == "pending" else each for each in statuses]
