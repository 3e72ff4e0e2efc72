import math
from random import Random

import pytest

from agentcron.core.base.instants import parse_instant
from tests.support.world import DAY, HOUR, MINUTE, World, reply


@pytest.fixture(scope="module")
def eventful():
    """Nine days of a job that is often late, failing or down, and the log of all of it."""
    world, random = World(), Random(7)
    world.on_trigger = lambda _: reply(random.choice([200, 200, 200, 400, 500]))
    job = world.job(schedule={"interval_sec": 1260}, retry_base_sec=900, catchup_window_sec=600)
    while world.clock.now_ms() < world.start_ms + 9 * DAY:
        next_ms = parse_instant(job.read()["next_run_at"], "next_run_at")
        world.run(next_ms - world.clock.now_ms() - 10_000)
        world.downtime(10_000 + random.choice([0, 3, 40, 1000, 1001, 7000, 7000, HOUR]))
        world.run()
    runs, cursor = [], ""
    while cursor is not None:
        page = job.call("GET", f"/runs?limit=200&cursor={cursor}").json
        runs, cursor = runs + page["runs"], page["next_cursor"]
    return world, job, runs


@pytest.mark.parametrize("window", ["1h", "24h", "7d", "30d"])
def test_a_jobs_stats_are_exactly_those_of_its_log(eventful, window):
    _, job, log = eventful
    stats = job.call("GET", f"/stats?window={window}").json
    runs = [run for run in log if run["scheduled_at"] >= stats["from"]]
    delays = sorted(run["first_delay_ms"] for run in runs if run["first_sent_at"])
    counts = {name: sum(run["status"] == name for run in runs) for name in stats["by_status"]}
    assert (stats["runs"], stats["by_status"]) == (len(runs), counts)
    assert stats["first_delay_ms"] == {
        "p50": delays[math.ceil(len(delays) * 0.5) - 1],
        "p95": delays[math.ceil(len(delays) * 0.95) - 1],
        "max": delays[-1],
        "samples": len(delays),
    }
    assert stats["on_time_rate"] == sum(delay <= 1000 for delay in delays) / len(delays)
    judged = counts["succeeded"] + counts["failed"] + counts["superseded"]
    assert stats["success_rate"] == (counts["succeeded"] / judged if judged else None)


def test_the_services_counts_are_exact_and_its_percentiles_close(eventful):
    world, job, log = eventful
    stats, day = job.call("GET", "/stats").json, world.status()["deliveries"]["last_24h"]
    missed = [
        run for run in log if run["status"] == "missed" and run["scheduled_at"] >= stats["from"]
    ]
    assert day["missed_count"] == sum(run["missed_count"] for run in missed) > 0
    assert (day["runs"], day["late_count"]) == (stats["runs"], stats["late"]["count"])
    assert day["success_rate"] == stats["success_rate"]
    assert 1 <= day["first_delay_p95_ms"] / stats["first_delay_ms"]["p95"] <= 1.2


def test_a_job_with_no_runs_has_no_rates(world):
    stats = world.job().call("GET", "/stats").json
    assert (stats["window"], stats["runs"], stats["on_time_rate"]) == ("24h", 0, None)


def test_storage_stops_growing_at_retention(world):
    world.job(schedule={"cron": "0 */3 * * *"})
    sizes = []
    for _ in range(2):
        world.run(32 * DAY + MINUTE)
        sizes.append(len(list(world.store.dump())))
    assert sizes[0] == sizes[1]
