"""Phrases and RRULEs on the wire. The clock starts on Friday 1 January 2027, at 00:00 UTC."""

from tests.support.world import DAY, HOUR, MINUTE, World

FORTNIGHT = {"phrase": "every other Friday at 10", "timezone": "Asia/Tokyo"}


def test_a_fortnight_shows_what_was_understood_and_fires_so_however_often_it_is_put(world, ada):
    job = ada.put("k", FORTNIGHT).json
    assert job["schedule"] == FORTNIGHT
    assert job["schedule_description"] == "At 10:00, every 2 weeks, on Friday (Asia/Tokyo)"
    for _ in range(5):
        world.downtime(6 * DAY)
        world.run()
        assert ada.put("k", FORTNIGHT).status_code == 200
    assert world.sent("scheduled_at") == [world.at(days * DAY + HOUR) for days in (0, 14, 28)]


def test_a_timer_fires_once_however_often_it_is_put(world, ada):
    for _ in range(4):
        ada.put("k", {"phrase": "in 20 minutes"})
        world.run(15 * MINUTE)
    assert world.sent("scheduled_at") == [world.at(20 * MINUTE)]


def test_a_rule_with_a_count_completes(world, ada):
    path = ada.job("k", {"rrule": "FREQ=MINUTELY;INTERVAL=5;COUNT=2"})
    world.run(20 * MINUTE)
    assert world.sent("scheduled_at") == [world.at(5 * MINUTE), world.at(10 * MINUTE)]
    assert ada.call("GET", path).json["status"] == "completed"


def test_a_refusal_names_the_word_and_changes_nothing(ada):
    job = ada.put("k", FORTNIGHT).json
    refused = ada.put("k", {"phrase": "every other Friday at 9 or so"})
    assert (refused.status_code, refused.json["field"]) == (400, "schedule.phrase")
    assert "at 'or'" in refused.json["message"]
    assert ada.call("GET", f"/v1/jobs/{job['job_id']}").json == job


def test_an_anonymous_job_has_the_new_fields_only_while_it_uses_them():
    world = World()
    world.uses_additions = True
    job = world.job(schedule={"cron": "0 9 * * *"})
    before = job.read()
    edited = job.call("PATCH", "/settings", {"schedule": {"phrase": "daily at 9"}}).json
    assert edited.keys() - before.keys() == {"schedule_description"}
    assert edited["next_run_at"] == before["next_run_at"]
    back = job.call("PATCH", "/settings", {"schedule": before["schedule"]}).json
    assert (back.keys(), back["schedule"]) == (before.keys(), before["schedule"])


def test_a_preview_takes_both(world):
    for schedule in (FORTNIGHT, {"rrule": "FREQ=WEEKLY;INTERVAL=2;BYHOUR=1"}):
        seen = world.call("POST", "/v1/schedules/preview", {"schedule": schedule, "count": 2}).json
        assert [it["at"] for it in seen["occurrences"]] == [
            world.at(HOUR),
            world.at(14 * DAY + HOUR),
        ]
