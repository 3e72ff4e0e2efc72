import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentcron.core.management import model_jobs
from agentcron.core.management.declaring_targets import declare_for_job
from agentcron.entrypoints.config.target_recipes import build_recipe
from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from tests.support.owners import HOOK_URL, OwnerWorld, declare, grant
from tests.support.world import DAY, HOUR, MINUTE, reply


class Model:
    """It holds nothing between calls, so each call is a new conversation."""

    def __init__(self, world, query="to=hook&timezone=Asia/Tokyo", api_key=None):
        self.world, self.query, self.api_key = world, query, api_key or world.ada.api_key

    def rpc(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"X-Api-Key": self.api_key}
        return self.world.client.simulate_post(
            f"/mcp?{self.query}", json=message, headers=headers
        ).json

    def tools(self):
        return {tool["name"]: tool for tool in self.rpc("tools/list")["result"]["tools"]}

    def call(self, tool, /, **arguments):
        result = self.rpc("tools/call", name=tool, arguments=arguments)["result"]
        body = json.loads(result["content"][0]["text"])
        assert result["isError"] == ("error" in body)
        self.warnings = [item["text"] for item in result["content"][1:]]
        return body

    def set(self, name, when, **more):
        return self.call("schedule_job", name=name, when=when, **{"prompt": f"Do {name}"} | more)

    def names(self, **arguments):
        return [job["name"] for job in self.call("find_jobs", **arguments)["jobs"]]


@pytest.fixture
def world():
    world = OwnerWorld()
    declare(world, "second", world.member.id)
    return world


@pytest.fixture
def model(world):
    return Model(world)


@pytest.mark.parametrize("count", [0, 1, 25, 100])
def test_there_are_at_most_six_tools_and_1000_tokens(world, count):
    """A token is counted for each 3 bytes of compact JSON. Real tokenizers need fewer."""
    for number in range(count):
        declare(world, f"agent-{number:03}", world.member.id)
    model = Model(world, "" if count else "to=hook")
    told = [model.rpc("initialize")["result"]["instructions"], *model.tools().values()]
    assert len(model.tools()) <= 6
    assert len(json.dumps(told, separators=(",", ":")).encode()) / 3 <= 1000


def test_a_reminder_is_set_found_and_cancelled_by_name(world, model):
    made = model.set("Call mum", "in 20 minutes")
    assert made["schedule"].startswith("Once, on ") and made["schedule"].endswith("(Asia/Tokyo)")
    assert made["next_runs"][0].endswith("JST (in 20 min)")
    [found] = model.call("find_jobs")["jobs"]
    assert found == made | {"prompt": "Do Call mum"}
    assert "job_" not in json.dumps([found, model.call("show_job", name="Call mum")])
    assert "Did you mean 'Call mum'" in model.call("cancel_job", name="call-mum")["message"]
    assert model.call("cancel_job", name=" call  MUM") == {"cancelled": "Call mum"}
    world.run(HOUR)
    assert (world.triggers, model.names()) == ([], [])


def test_a_spent_timer_leaves_the_list_and_can_be_read_and_set_again(world, model):
    world.on_trigger = lambda request: reply(500 if len(world.triggers) > 1 else 200)
    model.set("tea", "in 20 minutes")
    world.run(10 * MINUTE)
    assert model.set("tea", "in 20 minutes")["next_runs"][0].endswith("(in 10 min)")
    world.run(HOUR)
    assert (world.sent("prompt"), model.names()) == (["Do tea"], [])
    shown = model.call("show_job", name="tea")
    assert (shown["state"], shown["latest_runs"][0]["status"]) == ("finished", "succeeded")
    assert "give schedule_job a when" in model.call("set_job_paused", name="tea")["message"]
    again = model.call("schedule_job", name="tea", when="in 20 minutes")
    assert again["next_runs"][0].endswith("(in 20 min)") and model.names() == ["tea"]
    world.run(20 * MINUTE)
    assert world.sent("prompt") == ["Do tea"] * 2
    assert "500" in model.call("show_job", name="tea")["latest_runs"][0]["cause"]


def test_a_name_again_changes_only_what_is_given(world, model):
    first = model.set("report", "every other Friday at 9", timezone="Europe/Berlin")
    assert "Europe/Berlin" in first["schedule"] and "09:00 CE" in first["next_runs"][0]
    blanks = {"when": "", "timezone": None, "target": " "}
    assert model.call("schedule_job", name="Report", prompt="New", **blanks) == first
    model.call("schedule_job", name="report", when="0 * * * *")
    world.run(HOUR)
    assert (world.sent("prompt"), world.ada.keys()) == (["New"], ["report"])


def test_a_name_may_hold_a_slash_and_a_rule_its_own_zone(world, model):
    rule = "DTSTART;TZID=America/New_York:20260105T090000 RRULE:FREQ=WEEKLY"
    assert "America/New_York" in model.set("CI/CD", rule)["schedule"]
    assert world.ada.keys() == ["CI/CD"]


def test_a_long_list_says_how_many_more_match(model):
    for number in range(52):
        model.set(f"job {number}", f"in {number + 1} hours")
    model.set("other", "in 1 minute")
    assert model.call("find_jobs", search="job")["not_shown"].startswith("2 more")


def test_pausing_resuming_and_searching(world, model):
    model.set("news", "every 2 hours", prompt="Read the papers")
    model.set("tea", "in 3 hours")
    assert model.call("set_job_paused", name="news")["state"] == "paused"
    assert model.names() == ["tea", "news"] and model.names(search="PAPERS news") == ["news"]
    assert model.call("find_jobs", search="tea").keys() == {"now", "targets", "jobs"}
    assert "Leave out search" in model.call("find_jobs", search="coffee")["note"]
    assert "state" not in model.call("set_job_paused", name="news", paused="false")


def test_the_default_zone_is_the_machines(world, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "America/Lima")
    assert Model(world, "").set("a", "@daily", target="hook")["schedule"].endswith("(America/Lima)")


def test_it_says_when_no_worker_runs(world, model):
    model.set("a", "@daily")
    assert "No worker" in model.warnings[0]
    world.run(2000)
    model.set("a", "@daily")
    assert model.warnings == []


@pytest.mark.parametrize(
    ("arguments", "field", "advice"),
    [
        ({"when": "every blursday"}, "when", "blursday"),
        ({"when": "61 * * * *"}, "when", "when "),
        ({"when": "x" * 1500}, "when", "characters"),
        ({"when": None}, "when", "required"),
        ({"prompt": ""}, "prompt", "required"),
        ({"prompt": "é" * 20_000}, "prompt", "Shorten"),
        ({"timezone": "Berlin"}, "timezone", "Europe/Berlin"),
        ({"name": ".."}, "name", "more than dots"),
        ({"name": "a/"}, "name", "end with a /"),
        ({"name": 7}, "name", "string"),
        ({"promt": "x"}, "promt", "Did you mean 'prompt'"),
        ({"target": "second"}, "target", "Use one of: hook"),
        ({"then": "second"}, "then", "Use one of: hook"),
    ],
)
def test_a_mistake_is_named_in_the_tools_own_words(world, model, arguments, field, advice):
    refused = model.call(
        "schedule_job", **{"name": "a", "when": "@daily", "prompt": "p"} | arguments
    )
    assert refused["field"] == field and advice in refused["message"]
    assert "schedule." not in refused["message"] and world.ada.keys() == []


class TestReach:
    def test_it_touches_no_job_but_those_made_through_it_for_its_targets(self, world, model):
        world.ada.put("by-hand", prompt="Private")
        Model(world, "to=second").set("elsewhere", "@daily")
        model.set("taken-over", "@daily")
        world.ada.put("taken-over")
        before = world.ada.listed("jobs")
        assert model.names() == []
        for name in "by-hand", "elsewhere", "taken-over":
            for tool in "show_job", "set_job_paused", "cancel_job":
                assert model.call(tool, name=name)["error"] == "not_found"
            assert "not yours" in model.set(name, "@hourly")["message"]
        assert world.ada.listed("jobs") == before

    def test_a_job_cannot_be_moved_or_hand_on_out_of_reach(self, world, model):
        model.set("a", "@daily")
        assert model.call("schedule_job", name="a", target="second")["field"] == "target"
        both = Model(world, "to=hook,second")
        assert both.call("schedule_job", name="a", then="second")["then"] == "second"
        assert model.call("schedule_job", name="a", prompt="Other")["field"] == "then"
        assert both.call("schedule_job", name="a", when="", then="")["then"] == "second"
        assert "then" not in both.call("schedule_job", name="a", then="", target="second")
        assert (model.names(), Model(world, "to=second").names()) == ([], ["a"])

    def test_naming_a_target_grants_nothing(self, world):
        declare(world, "payroll")
        model = Model(world, "to=payroll")
        assert "no target 'payroll'" in model.rpc("tools/list")["error"]["message"]
        assert model.set("a", "@daily")["field"] == "target"
        assert Model(world, api_key="act_ak_wrong").set("a", "@daily")["error"] == "unauthorized"
        reader = world.owner(world.member, scopes=["agents:read"]).api_key
        assert Model(world, api_key=reader).set("a", "@daily")["error"] == "forbidden"

    def test_named_targets_shut_the_other_tools(self, model):
        assert "no tool" in model.rpc("tools/call", name="list_agents")["error"]["message"]

    def test_a_key_gets_the_small_set_once_it_has_a_target(self, world):
        model, all_tools = Model(world, ""), list(JOB_TOOLS | AGENT_TOOLS)
        declare_for_job(world.engine, "own", build_recipe({}, webhook=HOOK_URL))
        grant(world, "job:own", world.member.id)
        assert list(model.tools()) == list(TARGET_TOOLS)
        assert "one of: hook, second." in model.tools()["schedule_job"]["description"]
        assert "Use one of: hook, second." in model.set("a", "@daily")["message"]
        assert model.call("list_agents")["results"] == []
        assert list(Model(world, "tools=all").tools()) == all_tools
        for name in "hook", "second":
            grant(world, name, world.member.id, granted=False)
        assert list(model.tools()) == all_tools

    @pytest.mark.parametrize(
        "query", ["too=hook", "to=", "to=hook&timezone=Mars", "to=hook&max_wakeups_per_day=x"]
    )
    def test_a_mistyped_url_is_refused_and_widens_nothing(self, world, query):
        assert "error" in Model(world, query).rpc("tools/list")
        assert "error" in Model(world, query).set("a", "@daily", target="hook")


class TestLimit:
    def test_the_default_is_200_a_day_over_all_jobs(self, world, model):
        assert (
            "1,440 wake-ups in 24 hours, and the limit is 200"
            in model.set("a", "every minute")["message"]
        )
        assert "error" not in model.set("a", "every 8 minutes")
        assert "error" not in model.set("b", "every 72 minutes")
        assert "201 wake-ups" in model.set("c", "in 30 days")["message"]
        assert "204 wake-ups" in model.set("b", "every hour")["message"]
        assert world.ada.keys() == ["a", "b"]
        assert "error" not in Model(world, "to=hook&max_wakeups_per_day=201").set("c", "in 30 days")

    @pytest.fixture
    def small(self, world):
        return Model(world, "to=hook&max_wakeups_per_day=3")

    def test_timers_count_on_the_day_that_they_fire(self, small):
        for days in 1, 5:
            for hours in 1, 2, 3:
                assert "error" not in small.set(f"{days}-{hours}", f"in {days * 24 + hours} hours")
        assert "4 wake-ups" in small.set("more", "in 130 hours")["message"]
        assert "error" not in small.set("more", "in 80 hours")

    @pytest.mark.parametrize("cancels", [False, True])
    def test_a_chain_of_timers_stops_at_the_limit(self, world, small, cancels):
        for _ in range(6):
            small.set("again", "in 1 minute")
            world.run(2 * MINUTE)
            if cancels:
                small.call("cancel_job", name="again")
        assert len(world.triggers) == 3
        assert "error" not in small.set("later", "in 24 hours")

    def test_a_burst_cannot_be_moved_on_once_it_has_fired(self, world, small):
        hour = world.clock.now_ms() // HOUR % 24
        assert "error" not in small.set("a", f"1-3 {(hour + 1) % 24} * * *", timezone="UTC")
        world.run(2 * HOUR)
        moved = small.set("a", f"1-2 {(hour + 4) % 24} * * *", timezone="UTC")
        assert "5 wake-ups" in moved["message"]
        world.run(DAY)
        assert len(world.triggers) == 6

    def test_a_pause_frees_room_and_resuming_needs_it_back(self, small):
        small.set("a", "every 8 hours")
        small.call("set_job_paused", name="a")
        assert "error" not in small.set("b", "@daily")
        assert "4 wake-ups" in small.call("set_job_paused", name="a", paused=False)["message"]

    def test_a_short_rule_counts_its_runs_and_a_hand_on_counts_too(self, world, small):
        assert "error" in small.set("a", "FREQ=MINUTELY;COUNT=4")
        assert "error" not in small.set("a", "FREQ=MINUTELY;COUNT=3")
        assert "6 wake-ups" in small.call("schedule_job", name="a", then="hook")["message"]

    def test_under_a_lowered_limit_a_job_can_be_slowed_and_reworded(self, model, small):
        model.set("a", "every hour")
        assert "error" not in small.call("schedule_job", name="a", prompt="New")
        assert "error" not in small.set("a", "every 2 hours")
        assert "error" in small.set("a", "every hour")

    def test_calls_at_once_share_it(self, world):
        def one(number):
            return Model(world, "to=hook&max_wakeups_per_day=3").set(f"j{number}", "@daily")

        with ThreadPoolExecutor(8) as pool:
            assert sum("error" not in made for made in pool.map(one, range(16))) == 3

    def test_the_number_of_jobs_is_bounded(self, model, monkeypatch):
        monkeypatch.setattr(model_jobs, "MAX_JOBS", 2)
        made = [model.set(name, "in 9 days") for name in "abca"]
        assert ["error" in it for it in made] == [False, False, True, False]


def test_a_model_watches_a_public_url_and_keeps_the_watch_through_an_edit(model):
    watch = {"url": "https://shop.example/tea", "select": "#price"}
    assert model.set("Tea", "every hour", watch=watch["url"], select="#price")["watch"] == watch
    assert model.call("schedule_job", name="Tea", prompt="Buy it")["watch"] == watch
    assert "public" in model.set("Tea", "every hour", watch="https://10.0.0.1/")["message"]
    assert "watch" not in model.call("schedule_job", name="Tea", watch="")
