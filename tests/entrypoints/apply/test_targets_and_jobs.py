import json
from contextlib import closing
from functools import partial

import pytest

from agentcron.adapters.storage.urls import open_store
from agentcron.core.targets.declared import find_target
from agentcron.receiver import verify_trigger
from tests.entrypoints.apply import applying
from tests.entrypoints.client.served import served
from tests.support.owners import HOOK_URL, serve_targets
from tests.support.world import HOUR, KEY

HOOK = f'[[targets]]\nname = "hook"\nwebhook = "{HOOK_URL}"\n'
JOB = '[[jobs]]\nkey = "hourly"\nschedule = "0 * * * *"\ntarget = "hook"\n'
TIMER = '[[jobs]]\nkey = "timer"\nschedule = { delay_sec = 5 }\ntarget = "hook"\n'


@pytest.fixture
def world(tmp_path):
    store_url = f"sqlite:///{tmp_path}/store.db"
    with closing(open_store(store_url)) as store, served(store=store) as world:
        world.store_url, world.uses_additions = store_url, True
        serve_targets(world)
        yield world


@pytest.fixture
def apply(world, tmp_path):
    settings = {"AGENTCRON_STORE": world.store_url, "AGENTCRON_SECRET_KEY": KEY}
    return partial(applying.apply, world, tmp_path, **settings)


def test_a_file_declares_a_target_and_its_jobs_once(world, apply, tmp_path):
    content = HOOK + JOB + 'prompt = "Hello"\n' + TIMER
    assert "would create 3" in apply(content, "--dry-run")
    assert world.api().targets() == []
    assert "Created 3" in apply(content)
    assert all(HOOK_URL.encode() not in request.body for request in world.requests)
    world.run(HOUR)
    assert sorted(filter(None, world.sent("prompt"))) == ["Hello"]
    secret = json.loads((tmp_path / "agents.secrets.json").read_text())["target:hook"][
        "hmac_secret"
    ]
    trigger = world.triggers[-1]
    now_sec = int(trigger.headers["X-Cronjob-Timestamp"])
    assert verify_trigger(trigger.body, trigger.headers, secret, now_sec=now_sec)
    assert (apply(content), world.writes) == ("Nothing to change.\n", [])
    assert "change job 'hourly': prompt" in apply(content.replace("Hello", "Bye"))
    assert world.api().job_by_key("hourly")["prompt"] == "Bye"


def test_jobs_alone_need_no_store_and_targets_alone_no_key(world, apply):
    assert "Created 1" in apply(HOOK + 'grant = ["Ada"]\n', AGENTCRON_API_KEY="")
    assert world.requests == []
    assert "Created 1" in apply(JOB, AGENTCRON_STORE="sqlite:////nowhere/store.db")


def test_a_command_runs_in_the_files_folder(world, apply, tmp_path):
    apply('[[targets]]\nname = "say"\ncommand = ["echo", "{{prompt}}"]\n')
    recipe = world.engine.transact(lambda tx: find_target(tx, "say").open_recipe(tx))
    assert recipe.cwd == str(tmp_path.resolve())


def test_targets_are_refused_away_from_the_services_store(world, apply, tmp_path):
    elsewhere = f"sqlite:///{tmp_path}/other.db"
    refused = apply(HOOK + JOB, exit_code=1, AGENTCRON_STORE=elsewhere)
    assert "only on the service's machine" in refused and "no database" in refused
    assert not (tmp_path / "other.db").exists()
    apply(HOOK, AGENTCRON_STORE=elsewhere, AGENTCRON_API_KEY="")
    assert "does not know the key" in apply(HOOK + JOB, exit_code=1, AGENTCRON_STORE=elsewhere)
    assert world.writes == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (HOOK, "target 'hook': It is declared twice"),
        (JOB + JOB, "job 'hourly': It is declared twice"),
        (JOB.replace("0 * *", "61 * *"), "job 'hourly': "),
        (JOB.replace("hourly", "a/"), "cannot end with a /"),
        (JOB + 'then = "phone"\n', "'phone' is not in this file"),
        (JOB.replace('"hook"', '"phone"'), "There is no target 'phone'"),
        (JOB + "labels = { customer = 42 }\n", "needs a string"),
        (JOB + "payload = { n = nan }\n", "job 'hourly': "),
        ('[[jobs]]\nschedule = "@daily"\ntarget = "hook"\n', "job number 1: key is required"),
        ('[[targets]]\nname = "b"\ncommand = "echo hi"\n', "command"),
        ('[[targets]]\nname = "b"\nurl = 7\n', "target 'b': url: Expected `str`"),
        ('[[targets]]\nname = "b"\ncomand = ["echo"]\n', "'comand' is not a field"),
        ('[[targets]]\nname = "b"\ncommand = ["echo"]\ngrant = ["eve"]\n', "No member"),
    ],
)
def test_a_mistake_anywhere_is_named_and_nothing_is_written(world, apply, mistake, message):
    assert message in apply(HOOK + mistake, exit_code=1)
    assert world.api().targets() == list(world.api().jobs()) == []


def test_phrases_and_rules_stay_where_they_are_when_applied_again(world, apply):
    whens = ["in 20 minutes", "every other Friday at 9", "FREQ=WEEKLY;COUNT=2"]
    jobs = [JOB.replace("hourly", f"j{n}").replace("0 * * * *", it) for n, it in enumerate(whens)]
    assert "Created 4" in apply(HOOK + "".join(jobs))
    world.downtime(7 * 24 * HOUR - HOUR)
    serve_targets(world)
    world.run()
    assert apply(HOOK + "".join(jobs)) == "Nothing to change.\n"
    assert world.api().job_by_key("j0")["status"] == "completed"
    assert world.api().job_by_key("j1")["next_run_at"] == "2027-01-15T09:00:00.000Z"
