"""`agentcron pull` as a real process, against a real service."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count, pairwise

import psutil
import pytest

from agentcron.client import Client
from agentcron.entrypoints.cli.pull.terminal import ECHO_SEC
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import SECRET_KEY, Service, clean_environment, eventually, is_running

slow = pytest.mark.integration

UNTIL_TOLD = ("sh", "-c", "echo $$ >> started; until [ -e finish ]; do sleep 0.05; done")
MARK = ("touch", "ran")


class InboxJob:
    """It fires only when a test asks."""

    def __init__(self, service, **fields):
        self.url = f"http://{service.address}"
        self.client = Client(self.url)
        issued = self.client.create_inbox_job({"interval_sec": 86_400}, **fields)
        self.id, self.token = issued["job_id"], issued["management_token"]
        self.secret = issued["hmac_secret"]
        self.api = self.client.job(self.id, self.token)

    def fire(self):
        self._run_id = self.api.run_now()["run_id"]
        return self

    @property
    def run(self):
        return self.api.run(self._run_id)

    def save(self, directory):
        saved = {"service_url": self.url, "job_id": self.id, "name": "digest"}
        saved |= {"management_token": self.token, "hmac_secret": self.secret}
        (directory / "saved.json").write_text(json.dumps({"jobs": [saved]}))


class Pull(subprocess.Popen):
    def __init__(self, arguments, variables, log):
        self._log = log
        with log.open("w") as output:
            super().__init__(
                [sys.executable, "-m", "agentcron", "pull", *arguments],
                cwd=log.parent,
                env=clean_environment()
                | {"XDG_CONFIG_HOME": str(log.parent)}
                | {f"AGENTCRON_{name}": value for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text):
        eventually(lambda: self.poll() is not None or text in self.log)
        assert text in self.log
        return self

    def ends(self, status, text=""):
        assert self.wait(PATIENCE_SEC) == status, self.log
        assert text in self.log
        assert "Traceback" not in self.log


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/agentcron.db"


@pytest.fixture(scope="module")
def service(shared_store, tmp_path_factory):
    settings, directory = {"CREATES_PER_MINUTE": "1000"}, tmp_path_factory.mktemp("service")
    with Service("serve", shared_store, directory, settings=settings) as service:
        yield service


@pytest.fixture
def store_url(tmp_path):
    """For a service that a test restarts. `pull` never sees the store, so one kind is enough."""
    return f"sqlite:///{tmp_path}/agentcron.db"


@pytest.fixture
def launch(tmp_path):
    numbers = count()
    with ExitStack() as cleanup:

        def launch(*arguments, **variables):
            process = Pull(arguments, variables, tmp_path / f"pull-{next(numbers)}.log")
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        yield launch
    (tmp_path / "finish").touch()


@pytest.fixture
def pull(launch):
    def pull(job, *arguments, **variables):
        given = {"URL": job.url, "JOB_TOKEN": job.token, "HMAC_SECRET": job.secret}
        return launch("--job", job.id, *arguments, **given | variables)

    return pull


def started(directory):
    """The process of UNTIL_TOLD."""
    path = directory / "started"
    return psutil.Process(int(eventually(lambda: path.exists() and path.read_text())))


def steer(text):
    return "sh", "-c", 'printf %s "$0" > "$AGENTCRON_STEERING_FILE"', text


def test_the_command_gets_the_trigger_and_its_arguments_but_no_credentials(service, pull):
    job = InboxJob(service, payload={"task": "résumé"}).fire()
    show = "import json, os, sys; print(json.dumps([input(), sys.argv[1:], dict(os.environ)]))"
    arguments = ["$HOME; *", "--once"]

    process = pull(
        job, "--once", "--", sys.executable, "-c", show, *arguments, API_KEY="k", SECRET_KEY="s"
    )

    process.ends(0, "Run 1, attempt 1: succeeded")
    trigger, received, environment = json.loads(process.log.splitlines()[1])
    assert json.loads(trigger)["payload"] == {"task": "résumé"}
    assert received == arguments
    ours = {name for name in environment if name.startswith("AGENTCRON_")}
    assert ours == {"AGENTCRON_URL", "AGENTCRON_STEERING_FILE", "AGENTCRON_DELIVERY_ID"}
    assert job.token not in process.log
    assert job.secret not in process.log
    assert job.run["status"] == "succeeded"


@pytest.mark.parametrize("choice", [["--job", "digest"], pytest.param([], marks=slow)])
def test_a_saved_job_is_steered(service, launch, tmp_path, choice):
    job = InboxJob(service, steerable=True).fire()
    job.save(tmp_path)
    command = steer('{"next_in_sec": 600, "note": "page 2"}')

    launch(*choice, "--credentials", "saved.json", "--once", *command, URL=job.url).ends(0)

    assert job.run["steering"]["next_at"] == job.api.get()["next_run_at"]
    assert json.loads(job.fire().api.take(wait_sec=10)["body"])["previous"]["note"] == "page 2"


@slow
def test_steering_may_be_wrapped_as_in_a_reply(service, pull):
    job = InboxJob(service, steerable=True).fire()
    pull(job, "--once", *steer('{"cronjob": {"stop": true}}')).ends(0)
    assert job.api.get()["status"] == "paused"


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (steer('{"status": "failed"}'), "'status' is not a steering field"),
        pytest.param(steer("in an hour"), "The file is not JSON", marks=slow),
        pytest.param(steer("600"), "Write a JSON object", marks=slow),
        pytest.param(steer('{"next_in_sec": -1}'), "next_in_sec must be", marks=slow),
        pytest.param(
            ("sh", "-c", 'head -c 300000 /dev/zero > "$AGENTCRON_STEERING_FILE"'),
            "The file is over",
            marks=slow,
        ),
        pytest.param(steer(f'{{"note":"{"x" * 65_520}"}}'), "", marks=slow),
    ],
    ids=["unknown field", "not JSON", "a number", "wrong value", "huge file", "huge request"],
)
def test_malformed_steering_is_explained_and_does_not_fail_the_run(service, pull, command, why):
    job = InboxJob(service, steerable=True).fire()
    pull(job, "--once", *command).ends(0, f"The steering was not applied. {why}")
    assert job.run["status"] == "succeeded"


def test_a_failure_is_reported(service, pull):
    job = InboxJob(service, retry_max_attempts=1).fire()
    pull(job, "--once", "sh", "-c", "exit 3").ends(1, "failed (exit status 3)")
    assert job.run["status"] == "failed"


@slow
def test_it_goes_on_after_a_failure_and_runs_the_retry(service, pull):
    job = InboxJob(service, retry_base_sec=1).fire()
    process = pull(job, "sh", "-c", "[ -e ran ] || { touch ran; kill -9 $$; }")
    process.says("attempt 1: failed (signal 9)").says("attempt 2: succeeded").terminate()
    process.ends(0)
    assert job.run["status"] == "succeeded"


@slow
def test_a_wrong_secret_runs_nothing(service, launch, tmp_path):
    job = InboxJob(service, retry_max_attempts=1).fire()
    job.secret = "acs_another"
    job.save(tmp_path)
    launch("--credentials", "saved.json", *MARK, URL=job.url).ends(1, "failed its signature check")
    assert not (tmp_path / "ran").exists()
    assert job.run["status"] == "failed"


@slow
def test_a_stale_trigger_is_not_run_and_does_not_end_it(start, pull, tmp_path):
    job = InboxJob(start(clock_offset_ms=-3_600_000), retry_max_attempts=1).fire()
    process = pull(job, *MARK).says("a clock is wrong")
    process.terminate()
    process.ends(0)
    assert not (tmp_path / "ran").exists()


def test_a_missing_command_takes_no_trigger(service, pull):
    job = InboxJob(service).fire()
    pull(job, "no-such-command --flag").ends(2, "is not on PATH")
    assert json.loads(job.api.take(wait_sec=10)["body"])["attempt"] == 1


@slow
def test_a_script_that_cannot_start_ends_it(service, pull, tmp_path):
    (tmp_path / "script").write_text("#!/no/such/interpreter\n")
    (tmp_path / "script").chmod(0o700)
    job = InboxJob(service, retry_max_attempts=1).fire()
    pull(job, "./script").ends(1, "check its #! line")
    assert job.run["status"] == "failed"


@slow
@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Give --job or --agent: 0 jobs"),
        (["--job", "a", "--agent", "b"], "not both"),
        (["--agent", "b"], "Set AGENTCRON_API_KEY"),
    ],
)
def test_an_unclear_inbox_is_refused(service, launch, arguments, advice):
    launch(*arguments, "true", URL=f"http://{service.address}").ends(2, advice)


def test_a_revoked_token_ends_the_wait(service, pull):
    job = InboxJob(service)
    process = pull(job, "true").says("Taking triggers")
    job.api.rotate_token(grace_sec=0)
    process.ends(1, "refused AGENTCRON_JOB_TOKEN")


@slow
def test_an_agent_is_pulled_with_its_key(service, shared_store, launch):
    def key(*scopes):
        command = [sys.executable, "-m", "agentcron", "admin", "key", "create", "--json"]
        store = {"AGENTCRON_STORE": shared_store, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        options = ["--member=ada", *(f"--scope=agents:{scope}" for scope in scopes)]
        issued = subprocess.check_output([*command, *options], env=clean_environment() | store)
        return json.loads(issued)["api_key"]

    url, owner_key = f"http://{service.address}", key("read", "manage")
    client = Client(url, api_key=owner_key)
    agent = client.agent(client.create_agent("Scout")["id"])
    secret = agent.set_delivery("inbox")["hmac_secret"]
    run_id = agent.run_now()["run_id"]
    arguments = "--agent", agent.id, "--once", "true"

    launch(*arguments, URL=url, API_KEY=owner_key).ends(1, "agents:inbox")
    launch(*arguments, URL=url, API_KEY=key("inbox"), HMAC_SECRET=secret).ends(0)

    assert agent.run(run_id)["status"] == "succeeded"


@slow
def test_a_lost_lease_stops_the_command_and_its_children(service, pull, tmp_path):
    job = InboxJob(service, retry_max_attempts=1).fire()
    process = pull(job, "--once", "--lease-sec", "2", "sh", "-c", '"$@" & wait', "-", *UNTIL_TOLD)
    child = started(tmp_path)

    process.send_signal(signal.SIGSTOP)  # As when a laptop sleeps.
    eventually(lambda: job.run["status"] == "failed")
    process.send_signal(signal.SIGCONT)

    process.ends(1, "its lease is lost")
    eventually(lambda: not is_running(child))


@pytest.mark.parametrize(
    "script",
    [
        'trap "" TERM; "$@" & wait',
        pytest.param('(setsid "$@" &); sleep 60', marks=slow),
        pytest.param('(env -i "$@" &); sleep 60', marks=slow),
        pytest.param('setsid env -i "$@" & wait', marks=slow),
    ],
    ids=["deaf to SIGTERM", "a daemon", "no environment", "another session"],
)
def test_nothing_runs_on_after_it_is_killed(service, pull, tmp_path, script):
    process = pull(InboxJob(service).fire(), "sh", "-c", script, "-", *UNTIL_TOLD)
    family = [started(tmp_path), *psutil.Process(process.pid).children(recursive=True)]

    os.killpg(process.pid, signal.SIGKILL)

    assert eventually(lambda: not any(map(is_running, family)))


@pytest.mark.parametrize("lease_sec", ["3600", pytest.param("1", marks=slow)])
def test_the_completion_timeout_is_enforced_and_named(service, pull, lease_sec):
    job = InboxJob(service, completion_timeout_sec=2, retry_max_attempts=1).fire()
    process = pull(job, "--once", "--lease-sec", lease_sec, *UNTIL_TOLD)
    process.ends(1, "its completion timeout of 2 s")


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=slow)])
def test_a_signal_lets_the_command_finish_and_be_reported(service, pull, tmp_path, number):
    job = InboxJob(service).fire()
    process = pull(job, *UNTIL_TOLD)
    started(tmp_path)

    os.killpg(process.pid, number)  # A terminal signals the whole group.
    process.says("Stopping once this run is reported")
    (tmp_path / "finish").touch()

    process.ends(0, "succeeded")
    assert job.run["status"] == "succeeded"


@slow
def test_a_second_signal_abandons_the_run(service, pull, tmp_path):
    process = pull(InboxJob(service).fire(), *UNTIL_TOLD)
    command = started(tmp_path)
    process.terminate()
    process.says("Signal again")
    time.sleep(ECHO_SEC)
    process.terminate()
    process.ends(1)
    assert not is_running(command)


@slow
def test_it_survives_a_restart_while_waiting(start, pull):
    with start() as first:
        job = InboxJob(first)
        process = pull(job, "--once", "true").says("Taking triggers")
    process.says("Trying until the service is back")

    assert start(bind=first.address).address
    job.fire()

    process.ends(0)
    assert job.run["status"] == "succeeded"


@slow
def test_a_result_is_reported_when_the_service_is_back(start, pull, tmp_path):
    with start() as first:
        job = InboxJob(first, steerable=True, retry_base_sec=60).fire()
        script = f"""{UNTIL_TOLD[2]}; echo '{{"note": "kept"}}' > "$AGENTCRON_STEERING_FILE" """
        process = pull(job, "--once", "sh", "-c", script)
        command = started(tmp_path)
    assert is_running(command)
    (tmp_path / "finish").touch()
    process.says("Trying until the service is back")

    start(bind=first.address, clock_offset_ms=120_000)  # By then the lease has run out.

    process.ends(0)
    assert job.run["status"] == "succeeded"
    assert job.run["steering"]["note_saved"]


@contextmanager
def served_by(answer):
    """A stand-in for the service, for answers that a real one gives only at its own time."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, body = answer(self.path, request)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield {"URL": f"http://127.0.0.1:{server.server_port}", "JOB_TOKEN": "token"}
        finally:
            server.shutdown()


@slow
def test_the_lease_is_renewed_even_after_a_renewal_fails(service, launch, tmp_path):
    leased = InboxJob(service).fire().api.take(wait_sec=10)
    renewals, reports = [], []

    def answer(path, request):
        if path.endswith("/inbox"):
            return 200, {"triggers": [leased]}
        if not leased["renew_url"].endswith(path):
            reports.append(request)
            return 200, {"counted": True}
        renewals.append(request)
        if len(renewals) == 1:
            return 500, {"error": "internal_error", "message": "Oops."}
        (tmp_path / "finish").touch()
        return 200, {}

    with served_by(answer) as variables:
        launch("--job", "job_1", "--once", "--lease-sec", "1", *UNTIL_TOLD, **variables).ends(0)

    assert renewals[:2] == [{"lease_sec": 1}] * 2
    assert reports == [{"status": "succeeded"}]


@slow
def test_it_pauses_for_as_long_as_it_is_asked(launch):
    answers = [
        (200, {"triggers": [], "retry_after_sec": 1}),
        (429, {"error": "rate_limited", "message": "Slow down.", "retry_after_sec": 1}),
        (401, {"error": "unauthorized", "message": "No."}),
    ]
    asked_at_sec = []

    def answer(path, request):
        asked_at_sec.append(time.monotonic())
        return answers.pop(0)

    with served_by(answer) as variables:
        launch("--job", "job_1", "true", **variables).ends(1, "refused")

    assert [later - earlier >= 1 for earlier, later in pairwise(asked_at_sec)] == [True, True]


def test_it_says_once_that_the_job_has_completed_and_waits_on(service, pull):
    job = InboxJob(service, max_runs=1)
    process = pull(job, "--", "true").says("Taking triggers")
    assert "has completed" not in process.log

    job.fire()
    process.says("The job has completed (max_runs_reached)")
    job.api.update(max_runs=2)
    job.fire()
    process.says("Run 2, attempt 1: succeeded")
    job.api.update(max_runs=3)
    job.fire()
    process.says("Run 3, attempt 1: succeeded").terminate()

    process.ends(0)
    assert process.log.count("has completed") == 1
