import json
import stat

import pytest

from tests.entrypoints.apply.applying import (
    AGENT,
    WEBHOOK,
    apply,
    is_signed_first_with,
    kept_secret,
    schedule,
    schedules,
    the_agent,
    writes_but_marks,
)
from tests.entrypoints.client.served import served
from tests.support.world import HOUR, MINUTE, SECOND, reply

MINUTELY = schedule("s", expression="@every 1m")


def test_it_sets_up_activates_last_and_then_changes_nothing(world, tmp_path):
    auth = 'outgoing_auth = { value_env = "AUTH" }\n'
    content = AGENT + WEBHOOK + auth + MINUTELY
    output = apply(world, tmp_path, content, AUTH="Bearer hush")
    assert json.loads(writes_but_marks(world)[0].body)["is_active"] is False
    assert writes_but_marks(world)[-1].path.endswith("/activate/")
    world.run(MINUTE)
    [trigger], secret = world.triggers, kept_secret(world, tmp_path)
    assert is_signed_first_with(secret, trigger)
    assert trigger.headers["Authorization"] == "Bearer hush"
    assert not any(hidden in output for hidden in (secret, "hush", "secret-path"))
    assert stat.S_IMODE((tmp_path / "agents.secrets.json").stat().st_mode) == 0o600
    assert apply(world, tmp_path, content, AUTH="Bearer hush") == "Nothing to change.\n"
    assert world.writes == []
    assert "change webhook" in apply(world, tmp_path, content, AUTH="Bearer new")
    assert kept_secret(world, tmp_path) == secret


def test_a_dry_run_shows_the_plan_with_occurrences_and_writes_nothing(world, tmp_path):
    hourly = schedule("kept", expression="@every 1h")
    apply(world, tmp_path, AGENT + hourly + schedule("old", expression="@daily"))
    world.run(10 * MINUTE)
    content = AGENT + 'charter = "c"\n' + WEBHOOK + hourly + MINUTELY
    output = apply(world, tmp_path, content, "--dry-run", "--prune")
    for line in ("change agent: charter", "create schedule 's'", "remove schedule 'old'"):
        assert line in output
    for next_ms in (HOUR, 11 * MINUTE):
        assert f"next: {world.at(next_ms)[:19]}" in output
    assert output.endswith("would create 2, change 1 and remove 1.\n")
    assert world.writes == []
    assert [path.name for path in tmp_path.iterdir()] == ["agents.toml"]


def test_a_live_agent_is_edited_in_place(world, tmp_path):
    zoned = schedule("s", expression="0 9 * * *", timezone="europe/berlin")
    apply(world, tmp_path, AGENT + "proactive_opt_in = true\n" + zoned)
    apply(world, tmp_path, AGENT + schedule("s", expression="0 9 * * *"))
    assert [(w.method, "If-Match" in w.headers) for w in writes_but_marks(world)] == [
        ("PATCH", True)
    ] * 2
    agent = the_agent(world).get()
    assert (agent["is_active"], agent["proactive_opt_in"]) == (True, False)
    assert schedules(world, "timezone") == {"s": "UTC"}
    apply(world, tmp_path, AGENT + "is_active = false")
    assert not the_agent(world).get()["is_active"]


def test_only_prune_removes_and_never_the_check_in_or_an_agent(world, tmp_path):
    world.api().create_agent("a")
    apply(world, tmp_path, AGENT + 'charter = "c"\nschedule = "@daily"\n' + WEBHOOK + MINUTELY)
    assert apply(world, tmp_path, AGENT).count("--prune removes it") == 4
    assert world.writes == []
    apply(world, tmp_path, AGENT, "--prune")
    agent = the_agent(world).get()
    assert (agent["charter"], agent["schedule"]) == ("", None)
    assert list(schedules(world, "id")) == ["onboarding_checkin"]
    assert json.loads((tmp_path / "agents.secrets.json").read_text()) == {}
    apply(world, tmp_path, '[[agents]]\nname = "b"', "--prune")
    assert [found["name"] for found in world.api().agents()] == ["a", "b"]


def test_a_fired_timer_stays_fired_until_it_is_given_a_new_time(world, tmp_path):
    def timer(at_ms, **fields):
        return AGENT + WEBHOOK + schedule("t", run_at=world.at(at_ms), **fields)

    apply(world, tmp_path, timer(MINUTE + 500))
    world.run(HOUR)
    assert apply(world, tmp_path, timer(MINUTE + 500)) == "Nothing to change.\n"
    apply(world, tmp_path, timer(MINUTE, name="renamed"))
    assert "run_at must be at least" in apply(world, tmp_path, timer(2 * MINUTE), exit_code=1)
    world.run(HOUR)
    assert len(world.triggers) == 1
    apply(world, tmp_path, timer(3 * HOUR))
    world.run(2 * HOUR)
    assert len(world.triggers) == 2


@pytest.mark.parametrize("is_timer", [True, False])
def test_a_schedule_may_fire_between_the_read_and_the_write(world, tmp_path, is_timer):
    timing = {"run_at": world.at(MINUTE)} if is_timer else {"expression": "@every 1m"}
    apply(world, tmp_path, AGENT + WEBHOOK + schedule("s", **timing))
    world.fail(1, lambda answer: (world.run(MINUTE), answer())[1], lambda r: r.method == "PATCH")
    apply(world, tmp_path, AGENT + WEBHOOK + schedule("s", name="new", **timing))
    assert len(writes_but_marks(world)) == 2
    assert schedules(world, "name") == {"s": "new"}
    assert schedules(world, "enabled") == {"s": not is_timer}


def test_writes_that_free_room_come_first(tmp_path):
    def rates(a, b, **more):
        return schedule("a", expression=a) + schedule("b", expression=b) + schedule(**more)

    with served(max_schedules=3, max_enabled_schedules=3, max_runs_per_day=1465) as world:
        apply(world, tmp_path, AGENT + rates("@hourly", "@every 1m", key="c", expression="@daily"))
        swapped = AGENT + rates("@every 1m", "@hourly", key="d", expression="@daily")
        assert "4 schedules, and the limit is 3" in apply(world, tmp_path, swapped, exit_code=1)
        assert world.writes == []
        apply(world, tmp_path, swapped, "--prune")
        assert schedules(world, "expression") == {"a": "@every 1m", "b": "@hourly", "d": "@daily"}
        apply(world, tmp_path, AGENT + 'schedule = "@every 1m"', "--prune")
        assert the_agent(world).get()["schedule"] == "@every 1m"


def test_an_expired_challenge_is_sent_again(world, tmp_path):
    world.on_challenge = lambda request: reply()
    apply(world, tmp_path, AGENT + WEBHOOK)
    world.run(SECOND)
    assert "until it has answered" in apply(world, tmp_path, AGENT + WEBHOOK)
    world.run(HOUR)
    apply(world, tmp_path, AGENT + WEBHOOK)
    world.run(SECOND)
    assert len(world.challenges) == 2


def test_a_secret_that_is_kept_elsewhere_is_not_replaced(world, tmp_path):
    apply(world, tmp_path, AGENT + WEBHOOK, "--secrets", str(tmp_path / "elsewhere.json"))
    assert "issued earlier" in apply(world, tmp_path, AGENT + WEBHOOK)
    assert world.writes == []


@pytest.mark.parametrize("name", ["missing/secrets.json", "agents.toml"])
def test_an_unusable_secrets_file_stops_it_before_any_write(world, tmp_path, name):
    output = apply(world, tmp_path, AGENT + WEBHOOK, "--secrets", tmp_path / name, exit_code=1)
    assert "Name another file with --secrets" in output
    assert world.writes == []
