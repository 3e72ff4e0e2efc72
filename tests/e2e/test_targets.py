"""`agentcron target`, beside a real service."""

import json
import subprocess
import sys

import psutil
import pytest

from agentcron import Scheduler
from tests.entrypoints.targets.rig import AWKWARD, Server
from tests.support.service import SECRET_KEY, clean_environment, eventually, is_running

pytestmark = pytest.mark.integration
COMMANDS = {"settings": {"RUN_COMMANDS": "true"}}


@pytest.fixture
def cli(store_url, tmp_path):
    def cli(*arguments, status=0, said="", **variables):
        ours = {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        done = subprocess.run(
            [sys.executable, "-m", "agentcron", *arguments],
            cwd=tmp_path,
            env=clean_environment() | ours | variables,
            input=said,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return cli


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_a_request_is_declared_tested_granted_and_removed(cli, start, store_url):
    with Server() as server:
        server.answers = [(200, {"text": "hello"}), (401, "sk-very-private is wrong")]
        options = ["--url", f"{server.url}/private", "--token-env", "TOKEN", "--result", "text"]
        shown = cli("target", "add", "bot", *options, TOKEN="sk-very-private")
        assert "No worker is running" in cli("target", "test", "bot", status=1)
        service = start()
        service.wait_until_ready()
        assert cli("target", "test", "bot", f"--prompt={AWKWARD}") == "hello\n"
        assert server.got[0].text == AWKWARD
        refused = cli("target", "test", "bot", status=1)
    assert "refused the token" in refused
    assert "private" not in shown + refused + service.log + cli("target", "show", "bot")

    cli("admin", "member", "create", "ada")
    assert json.loads(cli("target", "grant", "bot", "ada", "--json"))["granted_to"] == ["ada"]
    Scheduler(store_url, secret_key=SECRET_KEY).ensure_job("news", "@daily", target="bot")
    assert "will fail: news" in cli("target", "remove", "bot", said="n\n", status=1)
    assert "bot" in cli("target", "list")
    cli("target", "remove", "bot", said="y\n")
    assert cli("target", "list", "--json") == "[]\n"


@pytest.mark.parametrize("store_url", ["redis"], indirect=True)
def test_a_watched_file_says_that_no_worker_runs_commands(cli, start, store_url, tmp_path):
    (tmp_path / "notes").write_text("One")
    cli("target", "add", "hook", "--webhook", "http://127.0.0.1:9/")
    start().wait_until_ready()
    add = "add", "notes", "every hour", "--watch", "./notes", "--to", "hook"
    assert "AGENTCRON_RUN_COMMANDS=true" in cli(*add)
    start("worker", **COMMANDS)
    eventually(lambda: "no_command_worker" not in cli("job", "list"))


def test_a_killed_workers_command_is_gone_before_it_starts_again(cli, start, store_url, tmp_path):
    script = 'echo "$$ $AGENTCRON_DELIVERY_ID" >> starts; [ $(wc -l < starts) = 2 ] || sleep 600'
    cli("target", "add", "slow", "--", "sh", "-c", script)
    scheduler = Scheduler(store_url, secret_key=SECRET_KEY)
    scheduler.ensure_job("job", {"delay_sec": 1}, target="slow")
    first = start("worker", **COMMANDS)
    starts = tmp_path / "starts"
    pid, delivery_id = eventually(lambda: starts.exists() and starts.read_text().split())
    command = psutil.Process(int(pid))
    first.process.kill()
    eventually(lambda: not is_running(command))

    start("worker", **COMMANDS)
    eventually(lambda: scheduler.runs("job")[0]["status"] == "succeeded")
    assert starts.read_text().split()[1::2] == [delivery_id] * 2
    lost, again = scheduler.runs("job")[0]["deliveries"]
    assert (lost["outcome"], again["outcome"]) == ("lost", "succeeded")


def test_a_result_arrives_though_its_worker_is_killed_before_the_hand_on(
    start, store_url, tmp_path
):
    scheduler = Scheduler(store_url, secret_key=SECRET_KEY)
    scheduler.ensure_target("phone", command=["tee", "message"], cwd=str(tmp_path))
    with Server() as server:
        scheduler.ensure_target("agent", url=server.url)
        scheduler.ensure_job("job", {"delay_sec": 1}, target="agent", then="phone")
        # It can end the run, but cannot begin the hand-on.
        first = start("worker", settings={"RUN_COMMANDS": "false"})
        eventually(lambda: [run for run in scheduler.runs("job") if run["status"] == "succeeded"])
        first.process.kill()
        assert not (tmp_path / "message").exists()

        start("worker", **COMMANDS)
        eventually(lambda: scheduler.runs("job")[0]["handed_on"][0]["status"] == "succeeded")
    assert ((tmp_path / "message").read_text(), len(server.got)) == ("fine", 1)
