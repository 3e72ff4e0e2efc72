"""What the command line and alerts say of a job."""

import json
import shlex
from contextlib import closing

import pytest
from click.testing import CliRunner

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.entrypoints.cli import startup
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config.container import Container
from tests.core.alerts.rig import AlertingWorld
from tests.entrypoints.client.served import served
from tests.entrypoints.defaults.kinds import Inbox, Named, Site, Webhook, of_kinds
from tests.support.world import DAY, HOUR, KEY, MINUTE, SECOND, WEBHOOK_URL, reply


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(startup, "configure_logging", lambda _, **options: None)


@pytest.fixture
def site():
    with closing(SqliteStore("site.db")) as store:
        yield Site(store)


def operator(site, line):
    env = {"AGENTCRON_STORE": "sqlite:///site.db", "AGENTCRON_SECRET_KEY": KEY}
    arguments = [*shlex.split(line), "--json"]
    result = CliRunner().invoke(main, arguments, obj=Container(clock=site.clock), env=env)
    return json.loads(result.stdout)


def diagnosis(site):
    [finding] = [it for it in operator(site, "doctor")["findings"] if it["check"] == "jobs"]
    return f"{finding['level']}: {finding['message']}"


@pytest.fixture
def world():
    with served() as world:
        world.uses_additions = True
        world.on_request = lambda request, answer: world.run() or answer()
        yield world


def job(world, line):
    result = CliRunner().invoke(main, ["job", *shlex.split(line)], env={"AGENTCRON_URL": world.url})
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


@of_kinds(Webhook, Named)
def test_doctor_explains_a_blocked_address(kind, site):
    it = kind(site)
    assert diagnosis(site).startswith("ok")
    site.on_trigger = lambda _: reply(None, failure="ssrf_blocked")
    it.run(5 * MINUTE)
    assert diagnosis(site).startswith(f"warning: {it.job_id}: retrying (ssrf_blocked)")
    assert "AGENTCRON_ALLOW_NETWORKS" in diagnosis(site)


def test_doctor_names_an_inbox_that_nobody_takes_from(site):
    Inbox(site)
    site.run(6 * MINUTE)
    assert "Start `agentcron pull`" in diagnosis(site)


def test_the_operator_sees_the_condition_and_the_true_next_run(site):
    it = Webhook(site, max_runs_per_day=1)
    it.run(5 * MINUTE)
    [listed], shown = (
        operator(site, "admin job list"),
        operator(site, f"admin job show {it.job_id}"),
    )
    for row in listed, shown:
        assert (row["condition"], row["cause"]) == ("held", "max_runs_per_day")
        assert row["next_run_at"] == site.at(DAY + 5 * MINUTE)


def test_sync_schedules_takes_a_job_back_from_a_clock_that_was_ahead(site):
    it = Webhook(site)
    it.sleep(8 * HOUR)
    site.clock.set(site.start_ms)
    assert it.next_runs()[0] > 8 * HOUR
    operator(site, "sync-schedules")
    assert it.next_runs()[0] == 5 * MINUTE


def test_a_job_of_the_command_line_outlasts_a_sleep_and_an_outage(world):
    job(world, f"create {WEBHOOK_URL} --delay-sec 60 --name once")
    world.on_trigger = lambda _: reply(503)
    world.downtime(DAY)
    world.run(HOUR)
    assert "retrying (http_503)" in job(world, "list")
    assert "condition retrying (http_503)" in job(world, "show once")
    assert {"retrying", "http_503"} <= set(job(world, "runs once").split())
    world.on_trigger = lambda _: reply()
    world.run(2 * HOUR)
    assert "succeeded" in job(world, "runs once")


def test_a_missed_job_is_shown_and_sent_again_from_the_command_line(world):
    job(world, f"create {WEBHOOK_URL} --delay-sec 60 --name once")
    world.downtime(8 * DAY)
    assert "missed (outside_catchup_window)" in job(world, "list")
    job(world, f"retry once {job(world, 'runs once').split()[-1]}")
    world.run()
    assert len(world.triggers) == 1


@pytest.mark.parametrize(("kind", "condition"), [(Webhook, "failing"), (Inbox, "unattended")])
def test_a_job_in_trouble_raises_one_alert_a_day(kind, condition):
    world = AlertingWorld(processes=1)
    world.uses_additions = True
    it = kind(world, cron="0 * * * *")
    it.status = 400
    for alerts in 1, 2:
        world.run(DAY - 10 * SECOND)
        world.live(2)
        told = [alert["payload"] for alert in world.alerts]
        failing = [each["condition"] for each in told if each["event"] == "job_failing"]
        assert failing == [condition] * alerts
