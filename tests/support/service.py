"""Real agentcron processes, and a client for their API."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import psutil

from agentcron.core.base.instants import format_instant
from tests.support.receiver import PATIENCE_SEC
from tests.support.reference import check_response

CHECKOUT = Path(__file__).parents[2]
SECRET_KEY = "a key that only these tests ever use"


def eventually(look):
    """The first true value that `look` returns."""
    deadline = time.monotonic() + PATIENCE_SEC
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def clean_environment():
    return {name: value for name, value in os.environ.items() if "AGENTCRON_" not in name}


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Service:
    """One `agentcron` command. `settings` lack their prefix; `injected` goes to the launcher."""

    def __init__(self, command, store_url, directory, *, settings=None, bind=None, **injected):
        self.clock_offset_ms = injected.get("clock_offset_ms", 0)
        settings = {
            "STORE": store_url,
            "SECRET_KEY": SECRET_KEY,
            "ALLOW_NETWORKS": "127.0.0.1/32",
            "LOG_FORMAT": "json",
        } | (settings or {})
        arguments = ["-m", "tests.support.launcher", json.dumps(injected), command]
        if command != "worker":
            arguments += ["--bind", bind or "127.0.0.1:0"]
        files = Path(tempfile.mkdtemp(prefix=command, dir=directory))
        self._stdout, self._stderr = files / "stdout", files / "stderr"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = psutil.Popen(
                [sys.executable, *arguments],
                cwd=CHECKOUT,
                env=clean_environment() | {f"AGENTCRON_{k}": v for k, v in settings.items()},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.wait()

    def wait(self):
        return self.process.wait(timeout=PATIENCE_SEC)

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def child(self, name):
        """The `api` or `worker` process that started last."""
        return psutil.Process(eventually(lambda: self.events(f"{name} started"))[-1]["pid"])

    @property
    def output(self):
        return self._stdout.read_text()

    @property
    def log(self):
        return self._stderr.read_text()

    def events(self, name):
        whole_lines = self.log.split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["event"] == name]

    @property
    def address(self):
        def announced():
            assert self.output or self.process.poll() is None, self.log
            return re.search(r"listening on http://(\S+)\n", self.output)

        return eventually(announced)[1]

    def call(self, method, path, body=None, *, token=None, expect=200):
        """`body` is JSON to encode, bytes, or an iterator of chunks."""
        with closing(HTTPConnection(self.address, timeout=PATIENCE_SEC)) as connection:
            connection.request(
                method,
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                {"Authorization": f"Bearer {token}"} if token else {},
            )
            response = connection.getresponse()
            answer = json.load(response)
        assert response.status == expect, answer
        check_response(method, path.partition("?")[0], response.status, answer)
        return answer

    def wait_until_ready(self):
        eventually(lambda: self.call("GET", "/status")["scheduler"]["state"] == "ok")
        return self

    def soon(self, lead_ms=1000):
        """A one-time schedule, just ahead of the service's clock."""
        self.call("GET", "/status")  # However long it takes to start comes first.
        now_ms = time.time_ns() // 1_000_000 + self.clock_offset_ms
        return {"run_at": format_instant(now_ms + lead_ms)}

    def create(self, webhook_url, schedule=None, **fields):
        body = {"webhook_url": webhook_url, "schedule": schedule or self.soon(), **fields}
        return self.call("POST", "/v1/jobs", body, expect=202)

    def verification(self, created):
        path = f"/v1/jobs/{created['job_id']}/verification"
        return self.call("GET", path, token=created["setup_token"])

    def claim(self, created):
        def credentials():
            answer = self.verification(created)
            return "hmac_secret" in answer and answer

        return Job.of(self, eventually(credentials))

    def register(self, webhook_url, schedule=None, **fields):
        """Creates a job, and claims it once the receiver has echoed its challenge."""
        return self.claim(self.create(webhook_url, schedule, **fields))


@dataclass
class Job:
    service: Service
    id: str
    secret: str
    token: str

    @classmethod
    def of(cls, service, issued):
        return cls(service, issued["job_id"], issued["hmac_secret"], issued["management_token"])

    def get(self, path=""):
        return self.service.call("GET", f"/v1/jobs/{self.id}{path}", token=self.token)

    def wait_for_run(self, status):
        """The newest run with that status, with its attempts."""
        runs = eventually(lambda: self.get(f"/runs?status={status}")["runs"])
        return self.get(f"/runs/{runs[0]['run_id']}")
