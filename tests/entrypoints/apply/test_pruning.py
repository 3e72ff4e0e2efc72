import json

import pytest

from agentcron.core.access.operator import operator_key
from agentcron.core.management.declaring_targets import declare_for_job
from agentcron.core.management.file_marks import FILE_MARKS
from agentcron.entrypoints.apply import jobs
from agentcron.entrypoints.config.target_recipes import build_recipe
from tests.entrypoints.apply import applying
from tests.entrypoints.apply.applying import AGENT, WEBHOOK, schedule, schedules, the_agent
from tests.entrypoints.apply.with_store import apply, world
from tests.entrypoints.client.served import API_KEY, refuse
from tests.support.mcp import tool
from tests.support.owners import HOOK_URL, HOURLY, declare
from tests.support.world import DAY, WEBHOOK_URL

__all__ = ["apply", "world"]

NOTHING = "jobs = []"
KEY = {"X-Api-Key": API_KEY}
DAILY = schedule("daily", expression="@daily")


def target(name):
    return f'[[targets]]\nname = "{name}"\nwebhook = "{HOOK_URL}"\n'


def job(key, does='target = "hook"', when="@daily"):
    return f'[[jobs]]\nkey = "{key}"\nschedule = "{when}"\n{does}\n'


def left(world):
    api = world.api()
    return sorted(it["key"] for it in api.jobs()), [it["name"] for it in api.targets()]


@pytest.fixture
def apply_other(world, apply, tmp_path):
    """For a file of the same name in another folder."""
    (other := tmp_path / "other").mkdir()
    return lambda *more, **options: applying.apply(world, other, *more, **apply.keywords | options)


def test_it_removes_the_files_jobs_and_targets_and_nobody_elses(
    world, apply, apply_other, tmp_path
):
    declare(world, "by-hand", "ada")
    own = job("own", 'command = ["true"]')
    apply(target("hook") + target("spare") + job("kept") + job("timer", when="in 1 hour") + own)
    apply_other(target("others") + job("other"))
    world.api().ensure_job("added", HOURLY, target="by-hand")
    tool(world, "schedule_job", KEY, name="models", when="@daily", prompt="p", target="hook")
    world.run(DAY)
    before, less = left(world), target("hook") + job("kept")
    assert apply(less).count("--prune removes it") == 3
    assert "remove 3" in apply(less, "--prune", "--dry-run") and world.writes == []
    assert left(world) == before
    assert "removed 3" in apply(less, "--prune")
    assert left(world) == (["added", "kept", "models", "other"], ["by-hand", "hook", "others"])
    assert list(json.loads((tmp_path / "agents.secrets.json").read_text())) == ["target:hook"]
    assert (apply(less, "--prune"), world.writes) == ("Nothing to change.\n", [])


def test_a_target_stays_for_as_long_as_a_job_uses_it(world, apply):
    apply(target("hook") + job("a"))
    assert "the job 'a' uses it" in apply(job("a"), "--prune")
    added = world.api().ensure_job("added", HOURLY, target="hook")
    assert "the job 'added' uses it" in apply(NOTHING, "--prune")
    assert left(world) == (["added"], ["hook"])
    world.api().job(added["job_id"]).delete()
    apply(NOTHING, "--prune")
    assert left(world) == ([], [])
    assert world.store.scan(FILE_MARKS.partition("ada"), limit=9) == []


def test_a_target_goes_in_the_run_that_moves_its_jobs_off_it(world, apply):
    apply(target("hook") + job("a"))
    apply(target("new") + job("a", 'target = "new"'), "--prune")
    assert left(world) == (["a"], ["new"])


def test_what_was_replaced_since_is_no_longer_the_files(world, apply):
    declare(world, "hook", "ada")
    apply(target("mine") + job("reworded") + job("remade") + job("own", 'command = ["true"]'))
    api = world.api()
    api.ensure_job("reworded", api.job_by_key("reworded")["schedule"], target="hook", prompt="Mine")
    remade = api.job_by_key("remade")
    api.job(remade["job_id"]).delete()
    api.ensure_job("remade", remade["schedule"], target="hook")
    declare_for_job(world.engine, "own", build_recipe({}, command=["/bin/false"]))
    declare(world, "mine", webhook=WEBHOOK_URL)
    before = left(world)
    assert apply(NOTHING, "--prune").count("changed elsewhere") == 4
    assert apply(NOTHING, "--prune") == "Nothing to change.\n" and left(world) == before


def test_what_it_only_declared_too_stays_unless_it_was_adopted(world, apply, apply_other):
    content = target("hook") + job("a")
    apply_other(content)
    assert apply(content, "--dry-run").count("made elsewhere") == 2
    apply(content + 'prompt = "Changed"')
    apply(NOTHING, "--prune")
    assert left(world) == (["a"], ["hook"])
    apply(content, "--adopt")
    apply_other(NOTHING, "--prune")
    assert left(world) == (["a"], ["hook"])
    apply(NOTHING, "--prune")
    assert left(world) == ([], [])


def test_a_models_job_is_not_overwritten(world, apply):
    declare(world, "hook", "ada")
    tool(world, "schedule_job", KEY, name="a", when="@daily", prompt="Mine")
    assert "A model made a job of this name" in apply(job("a"), exit_code=1)
    assert world.api().job_by_key("a")["prompt"] == "Mine"
    apply(job("a"), "--adopt")
    assert tool(world, "find_jobs", KEY)["jobs"] == []


def test_a_file_is_its_path_on_its_machine_or_else_its_id(world, apply, apply_other, monkeypatch):
    declare(world, "hook", "ada")
    apply(job("by-path"))
    apply('id = "team"\n' + job("by-id"))
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")
    apply(NOTHING, "--prune")
    assert left(world)[0] == ["by-id", "by-path"]
    apply_other('id = "team"\n' + NOTHING, "--prune")
    assert left(world)[0] == ["by-path"]


def test_an_empty_file_prunes_nothing(world, apply):
    apply(target("hook") + job("a"))
    assert "jobs = []" in apply("", "--prune", exit_code=1)
    assert left(world) == (["a"], ["hook"])


def test_away_from_the_store_targets_and_commands_wait(world, apply):
    apply(target("hook") + job("a") + job("own", 'command = ["true"]'))
    shown = apply(NOTHING, "--prune", AGENTCRON_STORE="")
    assert shown.count("only on the service's machine") == 2
    assert left(world) == (["own"], ["hook", "job:own"])
    apply(NOTHING, "--prune")
    assert left(world) == ([], [])


def test_a_killed_run_still_owns_what_it_made(world, apply):
    def write_and_die(*arguments):
        write(*arguments)
        raise SystemExit(9)

    write = jobs.JobPlanner._write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs.JobPlanner, "_write", write_and_die)
        apply(target("hook") + job("a") + job("b"), exit_code=9)
    assert left(world) == (["a"], ["hook"])
    apply(NOTHING, "--prune")
    assert left(world) == ([], [])


def test_a_run_that_fails_owns_nothing_that_it_did_not_make(world, apply):
    declare(world, "hook", "ada")
    world.fail(1, refuse(400, "invalid_request"), lambda it: it.method == "PUT" and it.is_write)
    apply(job("a", 'command = ["true"]'), exit_code=1)
    world.api().ensure_job("a", HOURLY, target="hook")
    apply(NOTHING, "--prune")
    assert left(world) == (["a"], ["hook"])


def test_an_agent_keeps_what_it_set_itself_and_what_another_file_made(world, apply, apply_other):
    apply(AGENT + 'charter = "c"\n' + DAILY + schedule("retimed", expression="@daily"))
    apply_other(AGENT + WEBHOOK + schedule("others", expression="@daily") + DAILY)
    agent = the_agent(world)
    agent.update(charter="Its own", schedule="@daily")
    for key in "own", "retimed":
        tool(world, "set_schedule", KEY, agent_id=agent.id, schedule_key=key, expression="@hourly")
    apply_other(AGENT + WEBHOOK + schedule("others", expression="@daily"), "--prune")
    assert "daily" in schedules(world, "id")
    assert "removed 1" in apply(AGENT, "--prune")
    assert sorted(schedules(world, "id")) == ["others", "own", "retimed"]
    assert (agent.get()["charter"], agent.get()["schedule"]) == ("Its own", "@daily")
    assert agent.webhook.get()["host"] == "agent.example"


def test_a_file_of_release_1_owns_its_agents_parts_from_its_next_run(world, apply, monkeypatch):
    world.api().agent(world.api().create_agent("a", is_active=False)["id"]).create_schedule(
        "daily", expression="@daily"
    )
    apply(AGENT + "is_active = false\n" + DAILY)
    monkeypatch.setattr("socket.gethostname", lambda: "the-next-container")
    apply(AGENT + "is_active = false\n", "--prune")
    assert schedules(world, "id") == {}


def test_marks_are_each_members_own(world, apply):
    apply(target("hook") + job("a"))
    assert len(world.call("GET", "/v1/file-marks", headers=KEY).json["marks"]) == 2
    assert world.call("GET", "/v1/file-marks").status_code == 401
    operator = {"X-Api-Key": world.engine.transact(operator_key)}
    assert world.call("GET", "/v1/file-marks", headers=operator).json["marks"] == []
