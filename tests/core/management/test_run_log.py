import pytest

from agentcron.core.jobs.job_repository import find_job
from agentcron.core.management.run_log import newest_first
from tests.support.world import DAY, HOUR, MINUTE, refusal, reply


def numbers(job, query):
    return [run["run_number"] for run in job.call("GET", f"/runs?{query}").json["runs"]]


def test_pages_hold_every_run_once_newest_first(world):
    world.on_trigger = lambda _: reply(200 if len(world.triggers) < 250 else 500)
    job = world.job()
    world.run(250 * MINUTE)
    seen, cursor = [], ""
    while cursor is not None:
        page = job.call("GET", f"/runs?cursor={cursor}").json
        assert len(page["runs"]) == 50
        seen += [run["run_number"] for run in page["runs"]]
        cursor = page["next_cursor"]
    assert seen == list(range(250, 0, -1))
    assert numbers(job, "status=pending") == [250]


def test_filters(world):
    world.on_trigger = lambda _: reply(400 if len(world.triggers) in (2, 20, 40) else 200)
    job = world.job(schedule={"cron": "@hourly"})
    world.run(2 * DAY)
    assert numbers(job, "status=failed") == [40, 20, 2]
    assert numbers(job, f"since={world.at(2 * HOUR)}&until={world.at(4 * HOUR)}") == [4, 3, 2]
    assert numbers(job, f"status=failed&until={world.at(40 * HOUR - 1)}&limit=1") == [20]
    assert numbers(job, "until=2027-01-01T03:00:00+01:00") == [2, 1]


@pytest.mark.parametrize(
    "query",
    ["limit=0", "limit=201", "limit=x", "limit=1&limit=2", "cursor=x", "since=today", "staus=a"],
)
def test_a_bad_query_names_its_field(world, query):
    result = world.job().call("GET", f"/runs?{query}")
    assert (result.status_code, result.json["field"]) == (400, query.split("=")[0])


def test_a_run_belongs_to_one_job_and_is_kept_30_days(world):
    job, other = world.job(max_runs=1), world.job(max_runs=1)
    world.run(30 * DAY)
    path = f"/runs/{job.runs()[0]['run_id']}"
    assert job.call("GET", path).status_code == 200
    assert refusal(other.call("GET", path)) == (404, "not_found")
    world.clock.advance(MINUTE)
    assert refusal(job.call("GET", path)) == (404, "not_found")
    assert job.runs() == []


def test_a_run_that_ends_while_the_log_is_read_is_listed_once(world):
    world.on_trigger = lambda _: reply(500 if len(world.triggers) == 1 else 200)
    job = world.job(max_runs=1)
    world.run(MINUTE)
    tx = world.engine.begin(world.clock.now_ms())
    as_read = find_job(tx, job.id)
    world.run(HOUR)
    assert len(list(newest_first(tx, as_read))) == 1
