import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import click
import pytest
from click.testing import CliRunner

from agentcron.client import Client, JobSetup
from agentcron.entrypoints.cli.job.command import job as job_group
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob
from agentcron.entrypoints.cli.main import main
from tests.support.receiver import Receiver
from tests.support.service import Service, eventually

TOKEN = "a-registration-token-for-these-tests"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("service")
    store, settings = f"sqlite:///{directory}/agentcron.db", {"REGISTRATION_TOKEN": TOKEN}
    with Service("serve", store, directory, settings=settings) as service:
        yield service.wait_until_ready()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def file(tmp_path):
    return CredentialsFile(tmp_path / "agentcron/credentials.json")


@pytest.fixture
def job(service, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("AGENTCRON_URL", f"http://{service.address}")
    monkeypatch.setenv("AGENTCRON_REGISTRATION_TOKEN", TOKEN)

    def job(line, *, fails=False):
        result = CliRunner().invoke(main, ["job", *shlex.split(line)], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        assert not any(secret in result.output for secret in [TOKEN, "act_st_", "/hook"])
        return json.loads(result.stdout) if "--json" in line else result.output

    return job


@pytest.fixture
def create(job, receiver):
    return lambda more="", **options: job(
        f"create {receiver.url} --interval-sec 3600 --name tick {more}", **options
    )


def test_a_payload_keeps_its_digits(job, create):
    payload = '{"price": 19.90, "sum": 12345678901234567.89}'
    assert payload in create(f"--payload '{payload}'")
    assert payload in CliRunner().invoke(main, ["job", "show", "tick", "--json"]).stdout


def test_a_job_from_creation_to_deletion(job, create, file):
    created = create("""--payload '{"say": "\\u001b[2J\\u009b"}' --timeout-ms 2000""")
    [saved] = file.read()
    shown = job(f"show {saved.job_id} --json")

    assert file.path.stat().st_mode & 0o777 == 0o600
    assert (shown["status"], shown["timeout_ms"]) == ("active", 2000)
    assert r"\u001b[2J\u009b" in created
    assert "paused_by_owner" in job("pause tick")
    assert job("list --json")["jobs"][0]["status"] == "paused"
    assert job("resume tick --json")["status"] == "active"
    for output in created, json.dumps(shown), job("list"):
        assert saved.hmac_secret not in output and saved.management_token not in output
    assert "have a job named 'tick'" in create(fails=True)
    assert "Did you mean 'tick'?" in job("show tik", fails=True)
    assert job("delete tick --json")["status"] == "deleted"
    assert file.read() == []


def test_the_saved_secret_signs_the_runs(job, receiver, file):
    job(f"create {receiver.url} --delay-sec 1 --name once")

    assert receiver.next_trigger().is_signed_with(file.read()[0].hmac_secret)
    eventually(lambda: "succeeded" in job("runs once"))
    assert job("runs once --status failed --json") == {"runs": []}


def test_an_inbox_job_takes_options_and_is_run_and_retried(job, service, file):
    options = {"jitter_sec": 9, "max_runs_per_day": 5, "completion_timeout_sec": 99}
    options |= {"overlap": "allow", "retry_max_attempts": 1}
    options |= {"starts_at": "2090-01-01T00:00:00.000Z", "ends_at": "2091-01-01T00:00:00.000Z"}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    created = job(f"create --inbox --cron @daily --name box {flags} --json")
    assert created.items() >= options.items()

    run_id = job("run box --json")["run_id"]
    assert "no failed run with the number 1" in job("retry box 1", fails=True)
    with Client(f"http://{service.address}") as client:
        inbox = client.job(created["job_id"], file.read()[0].management_token)
        for run in 1, run_id:
            client.complete(inbox.take(wait_sec=10)["complete_url"], "failed")
            retried = job(f"retry box {run} --json")
            assert (retried["run_id"], retried["status"]) == (run_id, "pending")


def test_a_token_goes_only_to_the_service_that_issued_it(job, create, service, receiver):
    create()

    refusal = job(f"delete tick --url {receiver.url.removesuffix('/hook')}", fails=True)

    assert f"Add --url http://{service.address}." in refusal
    assert "active" in job(f"show tick --url HTTP://{service.address}/")


def test_an_interrupted_create_can_be_finished(job, create, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(JobSetup, "poll", interrupted)
        assert "agentcron job finish job_" in create(fails=True)

    assert "unfinished" in job("list")
    assert "agentcron job finish" in job("show tick", fails=True)
    assert job("finish tick --json")["status"] == job("finish tick --json")["status"] == "active"


def test_a_webhook_that_did_not_echo_gets_a_new_challenge(job, create, receiver, monkeypatch):
    receiver.echoes = False
    assert "did not echo its challenge" in create(fails=True)

    resent = []
    monkeypatch.setattr(JobSetup, "retry", lambda setup: resent.append(setup.id))
    assert "did not echo its challenge" in job("finish tick", fails=True)
    assert len(resent) == 1
    assert "forgotten" in job("delete tick")


def after_the_claim(monkeypatch, act):
    poll = JobSetup.poll

    def poll_then_act(setup):
        if "hmac_secret" in (answer := poll(setup)):
            act(answer)
        return answer

    monkeypatch.setattr(JobSetup, "poll", poll_then_act)


def fill_the_disk(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)


def test_ctrl_c_during_the_claim_loses_nothing(job, create, monkeypatch):
    after_the_claim(monkeypatch, lambda _: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert "Aborted" in create(fails=True)
    finally:
        signal.signal(signal.SIGINT, before)

    assert "active" in job("show tick")


def test_nothing_is_claimed_unless_the_file_can_be_written(job, create, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(JobSetup, "poll", lambda _: sys.exit(1))
        create(fails=True)
    with monkeypatch.context() as patch:
        fill_the_disk(patch)
        assert "No space left" in job("finish tick", fails=True)

    assert "active" in job("finish tick")


def test_a_job_whose_credentials_cannot_be_saved_is_deleted(create, service, monkeypatch):
    claims = []
    after_the_claim(monkeypatch, lambda answer: (claims.append(answer), fill_the_disk(monkeypatch)))

    assert "The job was deleted" in create(fails=True)
    path, token = f"/v1/jobs/{claims[0]['job_id']}", claims[0]["management_token"]
    service.call("GET", path, token=token, expect=401)


def test_a_refused_token_is_kept_until_forgotten(job, create, file):
    create()
    [saved] = file.read()
    with Client(saved.service_url) as client:
        client.job(saved.job_id, saved.management_token).delete()

    assert "token_refused" in job("list")
    assert "--forget" in job("delete tick", fails=True)
    job("delete tick --forget")
    assert file.read() == []


def test_creates_at_the_same_time_are_all_kept(job, receiver, file):
    command = [sys.executable, "-m", "agentcron", "job", "create", receiver.url, "--cron", "@daily"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(subprocess.check_output, [command] * 3))

    assert [one["status"] for one in job("list --json")["jobs"]] == ["active"] * 3


def test_the_lock_keeps_writers_apart(file):
    def save(number):
        with file.locked():
            file.save(SavedJob("http://service.example", f"job_{number}", "same"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(24)))

    assert len(file.read()) == 24
    with pytest.raises(click.ClickException, match="names several jobs"):
        file.find("http://service.example", "same")


def test_a_damaged_file_is_left_alone(create, receiver, file):
    file.path.parent.mkdir()
    file.path.write_text('{"jobs": [')

    assert f"Cannot read {file.path}" in create(fails=True)
    assert file.path.read_text() == '{"jobs": ['
    assert receiver.challenges.empty()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--cron @daily", "exactly one of"),
        ("--payload {task:1}", "is not JSON"),
        ("--payload []", "Give a JSON object"),
        ("--timeout-ms 5", "timeout_ms"),
        ("--url 127.0.0.1", "must start with http://"),
    ],
)
def test_a_mistake_is_explained(create, file, more, message):
    assert message in create(more, fails=True)
    assert file.read() == []


def test_a_missing_registration_token_is_explained(create, monkeypatch):
    monkeypatch.delenv("AGENTCRON_REGISTRATION_TOKEN")

    assert "Set AGENTCRON_REGISTRATION_TOKEN" in create(fails=True)


@pytest.mark.parametrize("command", job_group.commands.values(), ids=job_group.commands)
def test_every_option_explains_itself(command):
    assert all(option.help for option in command.params if option.param_type_name == "option")
