"""What a named schedule accepts, and how it changes."""

import pytest

from tests.support.agents import AgentWorld
from tests.support.world import DAY, HOUR, MINUTE, SECOND, refusal


def test_a_new_schedule_has_exactly_the_documented_fields(world, agent):
    given = {
        "schedule_key": "weekday_renewals",
        "name": "Renewals",
        "instruction": "Look them over.",
        "kind": "recurring",
        "expression": "0 9 * * 1-5",
        "timezone": "America/New_York",
        "enabled": True,
    }
    schedule = agent.schedule(**given)
    assert schedule.get() == given | {
        "id": schedule.id,
        "run_at": None,
        "next_run_at": world.at(14 * HOUR),
        "last_fired_at": None,
        "revision": 1,
        "created_at": world.at(0),
        "updated_at": world.at(0),
    }
    assert agent.get("schedules/") == {"results": [schedule.get()]}


def test_a_schedule_is_enabled_and_in_utc_by_default(agent):
    assert agent.schedule().read("enabled", "timezone") == (True, "UTC")


def test_a_key_is_unique_to_its_agent_until_it_is_deleted(world, agent):
    first = agent.schedule()
    assert refusal(agent.request_schedule()) == (409, "schedule_key_exists")
    other = world.api.agent()
    other.schedule()
    assert other.call("GET", f"schedules/{first.id}/").status_code == 404
    assert first.write("DELETE").status_code == 204
    assert first.call("GET").status_code == 404
    assert agent.schedule().id != first.id


def test_the_longest_values_are_accepted(agent):
    fields = {"name": "n" * 120, "instruction": "i" * 500, "expression": "@every 2928d"}
    assert agent.schedule("0_-" + "k" * 61, **fields).get().items() >= fields.items()


BAD_FIELDS = {
    "schedule_key": ["primary", "Upper", "_lead", "-lead", "a b", "a\n", "é", "k" * 65, ""],
    "name": ["n" * 121],
    "instruction": ["i" * 501],
    "kind": ["cron"],
    "timezone": ["Mars/Olympus", "z" * 65, "../etc"],
    "enabled": ["true", 1, None],
    "run_at": ["2030-01-01T09:00:00", "2030-01-01", "tomorrow", "9999-12-31T23:59:59-23:00"],
    "expression": [
        *("every day at nine", "@reboot", "* * * * * *", "0 0 30 2 *", " ", None),
        *("@every 59s", "@every 2928d 1s", "@every 2000d 2000d", f"@every {'9' * 100}d"),
        "0," * 60 + "0 * * * *",
    ],
    "colour": ["red"],
}


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("field", BAD_FIELDS)
def test_a_bad_field_is_named_even_on_a_disabled_schedule(agent, field, enabled):
    schedule = agent.schedule("existing", enabled=enabled)
    before = agent.get("schedules/")
    for value in BAD_FIELDS[field]:
        created = agent.request_schedule(**{"enabled": enabled, field: value})
        for refused in (created, schedule.patch(**{field: value})):
            assert (refused.status_code, refused.json.get("field")) == (400, field), value
    assert agent.get("schedules/") == before


def test_identity_revision_and_timestamps_cannot_be_written(agent):
    schedule = agent.schedule()
    shown = schedule.get()
    for field in ("id", "schedule_key", "revision", "next_run_at", "last_fired_at", "created_at"):
        assert schedule.patch(**{field: shown[field]}).json["field"] == field


def test_each_kind_takes_its_own_timing_and_no_other(world, agent):
    both = {"expression": "@daily", "run_at": world.at(HOUR)}
    assert agent.request_schedule(kind="once", **both).json["field"] == "expression"
    assert agent.request_schedule(kind="recurring", **both).json["field"] == "run_at"
    assert agent.request_schedule(kind="once", run_at=None).json["field"] == "run_at"


def test_a_schedule_can_change_kind(world, agent):
    schedule = agent.schedule()
    schedule.patch(kind="once", expression=None, run_at=world.at(HOUR))
    assert schedule.read("kind", "expression", "next_run_at") == ("once", None, world.at(HOUR))
    schedule.patch(kind="recurring", expression="@daily", run_at=None)
    assert schedule.read("kind", "run_at", "next_run_at") == ("recurring", None, world.at(DAY))


@pytest.mark.parametrize(
    ("expression", "timezone", "expected"),
    [
        pytest.param("@daily", "UTC", "2027-01-02T00:00", id="shorthand"),
        pytest.param("@every 2h 30m", "Asia/Kolkata", "2027-01-01T02:30", id="elapsed time"),
        pytest.param("0 0 13 * 5", "UTC", "2027-08-13T00:00", id="both day fields must match"),
        pytest.param("30 2 14 3 *", "America/New_York", "2028-03-14T06:30", id="a gap is skipped"),
    ],
)
def test_the_named_dialect(agent, expression, timezone, expected):
    schedule = agent.schedule(expression=expression, timezone=timezone)
    assert schedule.read("next_run_at") == (f"{expected}:00.000Z",)


def test_a_repeated_local_time_fires_in_its_first_pass_only(world, agent):
    world.downtime(310 * DAY + 4 * HOUR)
    agent.schedule(expression="30 * * * *", timezone="America/New_York")
    world.run(4 * HOUR)
    assert world.fired("tick") == [f"2027-11-07T0{hour}:30:00.000Z" for hour in (4, 5, 7)]


def test_targets_are_whole_utc_seconds(world, agent):
    world.run(700)
    timer = agent.schedule("timer", run_at="2027-01-01T06:30:00.999+05:30")
    assert timer.read("run_at", "next_run_at") == (world.at(HOUR),) * 2
    assert agent.schedule().read("next_run_at") == (world.at(MINUTE),)


def test_an_enabled_timer_needs_five_seconds_of_lead(world, agent):
    assert agent.request_schedule(run_at=world.at(4 * SECOND)).json["field"] == "run_at"
    too_soon = agent.request_schedule(delay_sec=4, expression=None).json
    assert too_soon["field"] == "delay_sec" and "run_at" not in too_soon["message"]
    agent.schedule("delayed", delay_sec=5, expression=None)
    agent.schedule("soon", run_at=world.at(5 * SECOND))
    past = agent.schedule("past", run_at=world.at(-DAY), enabled=False)
    assert past.write("POST", "enable/").json["field"] == "run_at"


@pytest.mark.parametrize("lead_sec", [5, 0])
def test_a_fired_timer_needs_a_fresh_target_to_be_enabled(lead_sec):
    world = AgentWorld(timer_lead_sec=lead_sec)
    timer = world.api.live_agent().schedule(run_at=world.at(MINUTE))
    world.run(MINUTE)
    assert refusal(timer.write("POST", "enable/")) == (400, "invalid_request")
    assert timer.patch(run_at=world.at(2 * MINUTE), enabled=True).status_code == 200
    world.run(HOUR)
    assert world.fired("tick") == [world.at(MINUTE), world.at(2 * MINUTE)]


def test_relabelling_an_overdue_timer_keeps_its_target(world, agent):
    timer = agent.schedule(run_at=world.at(MINUTE))
    world.downtime(HOUR)
    assert timer.patch(name="Late", run_at=world.at(MINUTE), enabled=True).status_code == 200
    world.run()
    assert (world.fired("tick"), world.sent("payload")[0]["name"]) == ([world.at(MINUTE)], "Late")


@pytest.mark.parametrize(
    ("edit", "next_ms"),
    [
        ({"name": "New", "instruction": "New"}, HOUR),
        ({"timezone": "Asia/Tokyo"}, HOUR),
        ({"expression": "@every 60m"}, HOUR),
        ({"expression": "@every 2h"}, 2 * HOUR + 10 * MINUTE),
    ],
)
def test_only_an_edit_of_its_timing_reanchors_an_interval(world, agent, edit, next_ms):
    schedule = agent.schedule(expression="@every 1h")
    world.downtime(10 * MINUTE)
    schedule.patch(**edit)
    assert schedule.read("next_run_at", "revision") == (world.at(next_ms), 2)


def test_an_edit_that_changes_nothing_keeps_the_revision(world, agent):
    schedule = agent.schedule()
    before = schedule.get()
    world.run(SECOND)
    assert schedule.patch(expression="@every 1m", name="tick").json == before
    assert schedule.write("POST", "enable/", {}).json == before


def test_changing_one_schedule_leaves_the_others_and_the_primary_cadence(world):
    agent = world.api.agent(schedule="@hourly")
    agent.schedule("sibling", expression="@daily")
    before = agent.get("schedules/"), agent.get(), agent.etag()
    schedule = agent.schedule()
    schedule.patch(expression="@daily")
    schedule.write("DELETE")
    assert (agent.get("schedules/"), agent.get(), agent.etag()) == before
    assert agent.schedule_keys() == ["onboarding_checkin", "sibling"]


def test_an_agent_has_50_enabled_and_100_in_all_its_primary_cadence_included(world):
    agent = world.api.agent(is_active=False, schedule="@daily")
    for number in range(99):
        last = agent.schedule(f"s{number}", expression="@daily", enabled=number < 49)
    assert agent.request_schedule(enabled=False).json["limit"] == 100
    assert last.write("POST", "enable/").json["limit"] == 50
    agent.configure(schedule=None)
    assert last.write("POST", "enable/").status_code == 200
    assert agent.configure(schedule="@daily").json["limit"] == 50
    assert len(agent.schedule_keys()) == 99


def test_an_agent_has_2880_recurring_runs_a_day_and_timers_are_free(world):
    agent = world.api.agent(is_active=False, schedule="* * * * *")
    agent.schedule()
    refused = agent.request_schedule("more", expression="@daily")
    assert (refused.status_code, refused.json["limit"]) == (400, 2880)
    assert agent.request_schedule("timer", run_at=world.at(HOUR)).status_code == 201


def test_an_agent_over_a_lowered_limit_can_still_cut_back(world, agent):
    schedule = agent.schedule()
    world.set_policy(max_runs_per_day=10)
    assert schedule.patch(expression="@hourly").status_code == 200
    assert schedule.patch(expression="@every 30m").status_code == 400
