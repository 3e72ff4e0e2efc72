import pytest

from tests.support.world import DAY, HOUR, MINUTE, SECOND, reply

SHAPE = "run_number", "kind", "status", "missed_count"
HOURLY = {"cron": "@hourly"}


@pytest.mark.parametrize(
    ("policy", "window_sec", "down_ms", "expected"),
    [
        ("skip", 0, HOUR + 59 * SECOND, [(1, "scheduled", "succeeded", 0)]),
        ("skip", 3600, HOUR + MINUTE, [(0, "scheduled", "missed", 1)]),
        ("skip", 9999, 3 * HOUR, [(0, "scheduled", "missed", 2), (1, "scheduled", "succeeded", 0)]),
        ("run_once", 3600, HOUR + MINUTE, [(1, "catchup", "succeeded", 1)]),
        ("run_once", 59, HOUR + MINUTE, [(0, "scheduled", "missed", 1)]),
        ("run_once", 60, HOUR + MINUTE, [(1, "catchup", "succeeded", 1)]),
        (
            "run_once",
            7200,
            5 * HOUR,
            [(0, "scheduled", "missed", 2), (1, "catchup", "succeeded", 3)],
        ),
        (
            "run_all",
            7200,
            4 * HOUR,
            [
                (0, "scheduled", "missed", 1),
                (1, "catchup", "succeeded", 1),
                (2, "catchup", "succeeded", 1),
                (3, "scheduled", "succeeded", 0),
            ],
        ),
    ],
)
def test_policies(world, policy, window_sec, down_ms, expected):
    job = world.job(schedule=HOURLY, catchup_policy=policy, catchup_window_sec=window_sec)
    world.downtime(down_ms)
    world.run()
    assert job.runs(*SHAPE) == expected
    assert job.read("next_run_at") == (world.at(down_ms // HOUR * HOUR + HOUR),)


def test_a_merged_run_says_so_and_stands_at_the_latest_point(world):
    world.job()
    world.downtime(5 * MINUTE + 30 * SECOND)
    world.run()
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE)]
    assert (world.sent("catchup"), world.sent("missed_count")) == ([True], [5])


def test_a_backlog_goes_oldest_first_one_at_a_time_and_keeps_its_retries(world):
    world.on_trigger = lambda _: reply(500 if len(world.triggers) <= 2 else 200)
    job = world.job(catchup_policy="run_all", retry_base_sec=60)
    world.downtime(3 * MINUTE)
    world.run(10 * MINUTE)
    assert world.sent("run_number") == [1, 1, *range(1, 14)]
    assert job.runs("scheduled_at") == [(world.at(n * MINUTE),) for n in range(1, 14)]
    assert job.runs()[-1]["first_delay_ms"] == 0


def test_a_backlog_stops_at_max_runs(world):
    job = world.job(catchup_policy="run_all", max_runs=2)
    world.downtime(HOUR)
    world.run(HOUR)
    assert job.read("status", "run_count") == ("completed", 2)


def test_a_year_down_is_one_missed_run(world):
    job = world.job(schedule={"cron": "* * * * *", "timezone": "Europe/Berlin"})
    world.downtime(365 * DAY)
    world.run()
    assert job.runs("status", "missed_count") == [("missed", 525_600 - 61), ("succeeded", 61)]


def test_a_missed_one_time_job_completes(world):
    job = world.job(schedule={"run_at": world.at(MINUTE)})
    world.downtime(DAY)
    world.run()
    assert job.runs("status", "final_reason") == [("missed", "outside_catchup_window")]
    assert job.read("status", "status_reason") == ("completed", "schedule_finished")


def test_an_interval_stays_on_its_grid(world):
    world.job(schedule={"interval_sec": 90})
    world.downtime(100 * SECOND)
    world.run(200 * SECOND)
    assert world.sent("scheduled_at") == [world.at(n * 90 * SECOND) for n in (1, 2, 3)]


def test_a_backlog_does_not_wait_for_a_retry_from_before_the_downtime(world):
    world.on_trigger = lambda _: reply(500 if len(world.triggers) == 1 else 200)
    job = world.job(catchup_policy="run_all", retry_base_sec=3600)
    world.run(MINUTE)
    world.downtime(130 * SECOND)
    world.run()
    assert job.runs("status") == [("superseded",), ("succeeded",), ("succeeded",)]


def test_misses_behind_a_failing_backlog_are_not_blamed_on_the_scheduler(world):
    world.on_trigger = lambda _: reply(500)
    job = world.job(catchup_policy="run_all")
    world.downtime(3 * MINUTE)
    world.run(4 * HOUR)
    assert ("behind_backlog",) in job.runs("final_reason")
    assert world.status()["deliveries"]["last_1h"]["missed_count"] == 0
