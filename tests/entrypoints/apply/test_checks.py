"""What a plan foresees: when schedules fire, and what the service would refuse."""

import re

import pytest

from agentcron.core.agents import schedules as named_schedules
from tests.entrypoints.apply.applying import AGENT, WEBHOOK, apply, schedule, schedules
from tests.entrypoints.client.served import served
from tests.support.world import DAY

DAILY = schedule("s", expression="@daily")


def upcoming(world, directory, content):
    return re.search("next: (.*)", apply(world, directory, content, "--dry-run"))[1].split(", ")


def assert_refused_unwritten(world, directory, content, cause, *options):
    for dry_run in ["--dry-run"], []:
        assert cause in apply(world, directory, content, *options, *dry_run, exit_code=1)
        assert world.writes == []


@pytest.mark.parametrize(
    ("expression", "times"),
    [("0 9 * * *", ["01T09:00", "02T09:00"]), ("@every 25h", ["01T07:30", "02T08:30"])],
)
def test_a_dry_run_lists_what_is_between_the_bounds(world, tmp_path, expression, times):
    bounds = {"starts_at": "2040-03-01T07:30:00Z", "ends_at": "2040-03-03T00:00:00Z"}
    content = AGENT + schedule("s", expression=expression, **bounds)
    expected = [f"2040-03-{time}:00+00:00" for time in times]
    assert upcoming(world, tmp_path, content) == expected
    apply(world, tmp_path, content)
    assert schedules(world, "next_run_at") == {"s": f"2040-03-{times[0]}:00.000Z"}
    assert upcoming(world, tmp_path, content) == expected
    earlier = content.replace("2040-03-01", "2040-02-29")
    foreseen = upcoming(world, tmp_path, earlier)[0]
    apply(world, tmp_path, earlier)
    assert schedules(world, "next_run_at")["s"][:19] == foreseen[:19]


@pytest.mark.parametrize("timing", [{"expression": "@yearly"}, {"run_at": "2040-01-01T00:00Z"}])
def test_bounds_that_leave_no_occurrence_are_refused(world, tmp_path, timing):
    empty = AGENT + schedule("s", **timing, ends_at=world.at(DAY))
    assert_refused_unwritten(world, tmp_path, empty, "no occurrence left")
    apply(world, tmp_path, AGENT + schedule("s", **timing))
    assert_refused_unwritten(world, tmp_path, empty, "no occurrence left")


def test_a_closed_gate_is_found_before_the_first_write(tmp_path):
    cause = "API_CONFIGURATION_ENABLED=true"
    with served(configuration_enabled=False) as world:
        assert_refused_unwritten(world, tmp_path, AGENT + WEBHOOK + DAILY, cause)
        ungated = AGENT + 'schedule = "@daily"\n' + WEBHOOK
        assert "Created" in apply(world, tmp_path, ungated)
        assert_refused_unwritten(world, tmp_path, ungated.replace("@daily", "@hourly"), cause)


def test_a_closed_gate_stops_a_change_and_a_removal_but_not_a_repeat(world, tmp_path, monkeypatch):
    apply(world, tmp_path, AGENT + DAILY)
    monkeypatch.setitem(vars(world.engine.policy), "configuration_enabled", False)
    assert apply(world, tmp_path, AGENT + DAILY) == "Nothing to change.\n"
    assert_refused_unwritten(world, tmp_path, AGENT + DAILY + 'name = "n"', "To change schedule")
    assert_refused_unwritten(world, tmp_path, AGENT, "To remove schedule", "--prune")


def test_an_ambiguous_expression_is_refused_unless_it_is_stored(world, tmp_path, monkeypatch):
    content = AGENT + schedule("s", expression="0 12 ? * 2")
    assert_refused_unwritten(world, tmp_path, content, "0 12 * * MON")
    assert_refused_unwritten(world, tmp_path, AGENT + 'schedule = "0 12 ? * 2"', "0 12 * * MON")
    apply(world, tmp_path, AGENT + DAILY)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(named_schedules, "refuse_ambiguous", lambda *_: None)
        [agent] = world.api().agents()
        stored = world.api().agent(agent["id"]).schedule(schedules(world, "id")["s"])
        stored.update(expression="0 12 ? * 2")
    apply(world, tmp_path, content + 'name = "renamed"')
    assert schedules(world, "name") == {"s": "renamed"}


def test_a_timer_may_be_a_local_time(world, tmp_path):
    content = AGENT + schedule("t", timezone="America/Chicago") + "run_at = 2040-05-06T10:00:00"
    apply(world, tmp_path, content)
    assert schedules(world, "run_at") == {"t": "2040-05-06T15:00:00.000Z"}
    assert apply(world, tmp_path, content) == "Nothing to change.\n"
