import json
from functools import partial

import pytest

from agentcron.core.targets.declared import find_target
from agentcron.receiver import verify_trigger
from tests.entrypoints.apply.with_store import apply, world
from tests.support.owners import HOOK_URL, serve_targets
from tests.support.world import HOUR

HOOK = f'[[targets]]\nname = "hook"\nwebhook = "{HOOK_URL}"\n'
JOB = '[[jobs]]\nkey = "hourly"\nschedule = "0 * * * *"\ntarget = "hook"\n'
TIMER = '[[jobs]]\nkey = "timer"\nschedule = { delay_sec = 5 }\ntarget = "hook"\n'


__all__ = ["apply", "world"]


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
    assert "Created 1" in apply(HOOK + 'grant = ["Ada"]\n', AGENTCRON_API_KEY="", AGENTCRON_URL="")
    assert world.requests == []
    assert "Created 1" in apply(JOB, AGENTCRON_STORE="sqlite:////nowhere/store.db")


def test_a_key_may_hold_a_slash_and_a_rule_its_own_zone(world, apply):
    rule = "DTSTART;TZID=America/New_York:20260105T090000 RRULE:FREQ=WEEKLY"
    content = HOOK + JOB.replace("hourly", "team/a").replace("0 * * * *", rule)
    apply(content)
    assert world.api().job_by_key("team/a")["schedule"]["timezone"] == "America/New_York"
    assert apply(content) == "Nothing to change.\n"


def test_a_command_runs_in_the_files_folder(world, apply, tmp_path):
    apply('[[targets]]\nname = "say"\ncommand = ["echo", "{{prompt}}"]\n')
    recipe = world.engine.transact(lambda tx: find_target(tx, "say").open_recipe(tx))
    assert recipe.cwd == str(tmp_path.resolve())


def test_targets_are_refused_away_from_the_services_store(world, apply, tmp_path):
    elsewhere = f"sqlite:///{tmp_path}/other.db"
    refused = apply(HOOK + JOB, exit_code=1, AGENTCRON_STORE=elsewhere)
    assert "only on the service's machine" in refused and "no database" in refused
    assert not (tmp_path / "other.db").exists()
    apply(HOOK, AGENTCRON_STORE=elsewhere, AGENTCRON_API_KEY="", AGENTCRON_URL="")
    assert "does not know the key" in apply(HOOK + JOB, exit_code=1, AGENTCRON_STORE=elsewhere)
    assert world.writes == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (HOOK, "target 'hook': It is declared twice"),
        (JOB + JOB, "job 'hourly': It is declared twice"),
        (JOB.replace("0 * *", "61 * *"), "job 'hourly': "),
        (JOB.replace("0 * * * *", "every blursday"), "'blursday'"),
        (JOB.replace("schedule", "when"), "Call it schedule"),
        (JOB + 'timezone = "Berlin"\n', "Europe/Berlin"),
        (JOB + 'command = ["true"]\n', "Give either target"),
        (JOB + 'ends_at = "soon"\n', "ends_at"),
        pytest.param(JOB + f'payload = {{ a = "{"x" * 9000}" }}\n', "payload", id="payload"),
        ('[[targets]]\ncommand = ["true"]\n', "target number 2: name is required"),
        (JOB + 'cwd = "."\n', "are for a command"),
        (JOB.replace('target = "hook"', ""), "Give either target"),
        (JOB.replace('target = "hook"', 'comand = ["true"]'), "Did you mean 'command'"),
        (JOB.replace('target = "hook"', 'command = "echo hi"'), "Write a list"),
        (JOB.replace('target = "hook"', "command = []"), "command is empty"),
        (JOB.replace('target = "hook"', 'command = ["no-such-thing"]'), "not a program"),
        ('[[targets]]\nname = "b"\nnotify_env = "PHONE_URL"\n', "PHONE_URL is not set"),
        ('[[targets]]\nname = "b"\nurl = "http://a/"\nurl_env = "HOME"\n', "not both"),
        ('[[targets]]\nname = "b"\nheaders_env = { X-Key = "A_KEY" }\n', "A_KEY is not set"),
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


def recipe(world, name):
    return world.engine.transact(lambda tx: (it := find_target(tx, name)) and it.open_recipe(tx))


def test_a_job_may_have_a_command_of_its_own(world, apply, tmp_path):
    own = JOB.replace('target = "hook"', 'command = ["echo", "one"]\nenv = ["A_TOKEN"]')
    apply = partial(apply, A_TOKEN="sesame")
    assert "Created 1" in apply(own)
    made = recipe(world, "job:hourly")
    assert (made.argv[1:], made.cwd, made.env["A_TOKEN"]) == (["one"], str(tmp_path), "sesame")
    assert (apply(own), world.writes) == ("Nothing to change.\n", [])
    apply(own.replace("one", "two").replace("0 * *", "61 * *"), exit_code=1)
    assert recipe(world, "job:hourly") == made
    assert "change job 'hourly': command" in apply(own.replace("one", "two"))
    assert recipe(world, "job:hourly").argv[1:] == ["two"]
    apply(HOOK + JOB)
    assert recipe(world, "job:hourly") is None


def test_a_string_is_in_the_machines_zone_and_what_was_understood_is_shown(apply, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Asia/Tokyo")
    content = HOOK + JOB.replace("0 * * * *", "weekdays at 9")
    for options in ["--dry-run"], [], ["--dry-run"]:
        assert "At 09:00, on Monday to Friday (Asia/Tokyo). Next: " in apply(content, *options)
    assert "(America/Lima)" in apply(content + 'timezone = "America/Lima"')


def test_secrets_come_from_variables_and_are_never_shown(world, apply):
    content = """
        [[targets]]
        name = "bot"
        url_env = "BOT_URL"
        token_env = "BOT_TOKEN"
        headers = { Accept = "text/plain" }
        headers_env = { X-Tenant = "TENANT" }
        [[targets]]
        name = "phone"
        notify_env = "PHONE"
    """
    values = {
        "BOT_URL": HOOK_URL,
        "BOT_TOKEN": "t0ken",
        "TENANT": "t3nant\n",
        "PHONE": "ntfys://a.example/t0pic",
    }
    shown = apply(content, "--dry-run", **values) + apply(content, **values)
    bot = recipe(world, "bot")
    headers = {"Accept": "text/plain", "X-Tenant": "t3nant", "Authorization": "Bearer t0ken"}
    assert (bot.request.url, bot.request.headers) == (HOOK_URL, headers)
    assert {"t0ken", "t3nant"} <= set(bot.secrets) and recipe(world, "phone").url == values["PHONE"]
    shown += apply(content, **values | {"TENANT": "0ther"})
    assert "change target 'bot'" in shown
    shown += apply(content.replace('"PHONE"', f'"{values["PHONE"]}"'), exit_code=1, **values)
    assert [it for it in [*values.values(), "0ther"] if it.strip() in shown] == []


def test_a_job_watches_a_path_that_its_file_declares(world, apply, tmp_path):
    source = '[[targets]]\nname = "notes"\npath = "."\n'
    content = HOOK + source + JOB + 'watch = { target = "notes" }\n'
    assert "Created 3" in apply(content)
    assert apply(content) == "Nothing to change.\n"
    recipe = world.engine.transact(lambda tx: find_target(tx, "notes").open_recipe(tx))
    assert recipe.argv[-1] == str(tmp_path.resolve())
    assert "watch" in apply(content.replace('target = "notes"', 'url = "https://a.example/"'))
