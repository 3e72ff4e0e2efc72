import pytest

from agentcron import Refusal
from agentcron.core.base.instants import format_instant
from tests.entrypoints.spending.rig import DAY_SEC, HOUR_SEC, reasons, spends
from tests.entrypoints.targets.rig import HOURLY, SOON
from tests.entrypoints.watches.rig import Site, rss


def from_now(program, seconds):
    return format_instant(program.clock.now_ms() + seconds * 1000)


@pytest.mark.parametrize("whose", ["", "target_"])
@pytest.mark.parametrize("cap", [{"max_tokens_per_day": 300}, {"max_cost_usd_per_day": 0.3}])
def test_a_spent_cap_holds_runs_back_tells_once_and_has_room_a_day_later(program, cap, whose):
    program.declare(**cap if whose else {})
    program.ensure_job("job", HOURLY, target="agent", on_failure="phone", **{} if whose else cap)
    cause, room_at = whose + next(iter(cap)), from_now(program, 25 * HOUR_SEC)
    program.wait(DAY_SEC)
    assert reasons(program) == ["succeeded"] * 3 + [cause] * 21
    condition = program.condition("job")
    assert (condition["state"], condition["room_at"]) == ("fine", room_at)
    [message] = program.told()
    assert cause in message and room_at in message
    program.wait(4 * HOUR_SEC + 1)
    assert reasons(program)[24:] == ["succeeded"] * 3 + [cause]
    condition = program.condition("job")
    assert (condition["state"], condition["cause"]) == ("held", cause)
    assert condition["next_runs"][0] == condition["room_at"]


def test_a_new_cap_counts_the_last_day_and_a_raised_one_speaks_again(program):
    program.ensure_job("job", HOURLY, target="agent")
    program.wait(2 * HOUR_SEC)
    for most in (200, 300):
        program.ensure_job(
            "job", HOURLY, target="agent", on_failure="phone", max_tokens_per_day=most
        )
        program.wait(2 * HOUR_SEC + 1)
    assert (reasons(program).count("succeeded"), len(program.told())) == (3, 2)


def test_failed_attempts_count_and_a_retry_waits_for_room(program, agent):
    agent.answers = [spends(100, status=500), spends(100, status=500), spends(100)]
    program.once("agent", retry_max_attempts=5, max_tokens_per_day=200, on_failure="phone")
    program.wait(HOUR_SEC)
    assert (len(agent.got), program.condition("job")["state"]) == (2, "held")
    program.wait(DAY_SEC)
    assert (len(agent.got), reasons(program), len(program.told())) == (3, ["succeeded"], 1)


def test_a_timer_waits_and_goes_soon_after_the_cap_is_raised(program, agent):
    program.declare(max_tokens_per_day=100)
    program.once("agent", "first")
    assert program.once("agent")["status"] == "pending"
    assert program.condition("job")["cause"] == "target_max_tokens_per_day"
    program.declare(max_tokens_per_day=200)
    program.wait(60)
    assert (reasons(program), len(agent.got)) == (["succeeded"], 2)


def test_a_run_or_a_retry_on_request_is_refused_with_the_time(program, agent):
    agent.answers = [spends(100, status=500)]
    program.ensure_job("job", HOURLY, target="agent", max_tokens_per_day=100)
    program.wait(HOUR_SEC)
    for ask in (program.run_now, lambda key: program.retry_run(key, program.last()["run_id"])):
        with pytest.raises(Refusal, match=f"room again at {from_now(program, DAY_SEC)}"):
            ask("job")


def test_a_hand_on_counts_for_its_job_and_waits_for_its_cap_unless_it_is_free(program, agent):
    program.declare("second")
    program.once("agent", "free", then="phone", max_tokens_per_day=100)
    assert program.told() == ["done"]
    program.once("agent", then="second", max_tokens_per_day=100, on_failure="phone")
    assert len(agent.got) == 2 and "held back from second" in program.told()[1]
    program.wait(DAY_SEC)
    assert len(agent.got) == 3 and agent.got[2].text.endswith("done")
    assert program.usage("job")["total"]["output_tokens"] == 20
    assert "room_at" in program.condition("job")


def test_a_hand_on_that_its_targets_cap_holds_shows_on_the_job(program, agent):
    program.declare("second", max_cost_usd_per_day=0.1)
    program.once("second", "other")
    program.once("agent", then="second")
    assert program.condition("job")["cause"] == "hand_on_target_max_cost_usd_per_day"
    program.wait(DAY_SEC)
    assert (len(agent.got), program.condition("job")["cause"]) == (3, "schedule_finished")


def test_a_watch_goes_on_checking_and_loses_no_change(program, agent):
    with Site() as site:
        site.put(rss(1))
        watch = {"url": site.url}
        program.ensure_job("job", HOURLY, target="agent", watch=watch, max_tokens_per_day=100)
        program.wait(0)
        for entries in ([1], [2], [3], [4]):
            site.put(rss(*entries))
            program.wait(HOUR_SEC)
        assert (len(agent.got), len(site.got)) == (1, 5)
        program.wait(DAY_SEC)
    assert len(agent.got) == 2 and "Post 3" in agent.got[1].text and "Post 4" in agent.got[1].text
    saved = reasons(program).count("unchanged")
    assert program.usage("job")["total"]["wakeups_saved"] == saved == 3


def test_a_cap_that_cannot_be_measured_is_refused_however_it_would_come_about(program, agent):
    tokens, cost = {"max_tokens_per_day": 5}, {"max_cost_usd_per_day": 5}
    chat = {"preset": "openai", "url": agent.url, "model": "m"}
    program.ensure_target("chat", **chat, **tokens)
    program.ensure_job("job", HOURLY, target="agent", **cost)
    for refused in (
        lambda: program.ensure_target("new", **chat, **cost),
        lambda: program.ensure_target("new", webhook=agent.url, **tokens),
        lambda: program.ensure_job("new", HOURLY, inbox=True, **tokens),
        lambda: program.ensure_job("new", HOURLY, target="phone", **tokens),
        lambda: program.ensure_job("job", HOURLY, target="chat", **cost),
        lambda: program.ensure_target("agent", **chat),
        lambda: (program.remove_target("agent"), program.ensure_target("agent", **chat)),
    ):
        with pytest.raises(Refusal, match=r"reports no (cost|tokens)"):
            refused()
    assert [job["target"] for job in program.jobs()] == ["agent"]


def test_a_check_cannot_spend_past_a_targets_cap(program):
    program.declare("capped", max_tokens_per_day=5)
    with pytest.raises(Refusal, match="cannot be watched"):
        program.ensure_job("job", HOURLY, target="phone", watch={"target": "capped"})
    program.ensure_job("job", HOURLY, target="phone", watch={"target": "agent"})
    with pytest.raises(Refusal, match="'job' watches it"):
        program.declare(max_tokens_per_day=5)


def test_a_capped_job_cannot_pay_for_checks_that_it_does_not_count(program, agent):
    capped = {"target": "agent", "max_tokens_per_day": 5}
    with pytest.raises(Refusal, match="cannot watch"):
        program.ensure_job("job", HOURLY, watch={"target": "agent"}, **capped)
    program.ensure_job("job", HOURLY, watch={"target": "phone"}, **capped)
    with pytest.raises(Refusal, match="cannot watch"):
        program.declare("phone")


@pytest.mark.parametrize("value", [0, -1, "5", True, 1e13, [5]])
@pytest.mark.parametrize("name", ["max_tokens_per_day", "max_cost_usd_per_day"])
def test_a_cap_is_a_positive_number(program, name, value):
    with pytest.raises(Refusal, match=name):
        program.declare(**{name: value})
    with pytest.raises(Refusal, match=name):
        program.ensure_job("job", SOON, target="agent", **{name: value})


def test_usage_is_given_by_the_days_of_a_zone_for_a_job_and_in_total(program):
    program.wait(DAY_SEC - program.clock.now_ms() // 1000 % DAY_SEC)
    program.ensure_job("job", "20,40 18 * * *", target="agent")
    program.once("agent", "other")
    program.wait(DAY_SEC - 60)

    def costs(*key, **query):
        return [day["cost_usd"] for day in program.usage(*key, days=2, **query)["days"]]

    assert (costs("job"), costs()) == ([0, 0.2], [0, 0.3])
    assert costs("job", timezone="asia/kolkata") == [0.1, 0.1]
