"""Clients that keep registering one-time jobs, due in bursts, and note what they were told."""

import json
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPMessage

from agentcron.core.base.instants import format_instant
from tests.support.receiver import PATIENCE_SEC, Receiver

BURST_EVERY_MS = 700
"""It does not divide the 8 s after which a lost attempt is re-sent, or the two would coincide."""
LEAD_MS = (500, 4000)
"""On both sides of the workers' lookahead."""
CREATORS = 2
CREATE_EVERY_SEC = 0.05
RETRY_SEC = 0.05


def now_ms():
    return time.time_ns() // 1_000_000


def burst_after(instant_ms):
    return (instant_ms // BURST_EVERY_MS + 1) * BURST_EVERY_MS


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    body: dict


class _PatientReceiver(Receiver):
    def handle_error(self, *_):
        """A killed worker hangs up in the middle of a request."""


class Traffic:
    """Use it as a context manager."""

    def __init__(self, deployment, *, timeout_ms=1000):
        self._deployment, self._timeout_ms = deployment, timeout_ms
        self._no_more_jobs, self._ended = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(CREATORS + 1)
        self.receiver = _PatientReceiver()
        self.setup_tokens = {}  # Of each job whose creation was acknowledged.
        self.started = {}  # Each started job's credentials, or None if the answer was cut off.
        self.unavailable = []  # The 503s.
        self.unexpected = []

    def __enter__(self):
        self.receiver.__enter__()
        self._creators = [self._threads.submit(self._create_jobs) for _ in range(CREATORS)]
        self._verifier = self._threads.submit(self._answer_challenges)
        return self

    def __exit__(self, *_):
        self._no_more_jobs.set()
        self._ended.set()
        self._threads.shutdown()
        self.receiver.__exit__()

    def finish(self):
        """Creates no more jobs, and gives those that were acknowledged time to start."""
        self._no_more_jobs.set()
        for creator in self._creators:
            creator.result()
        deadline = time.monotonic() + PATIENCE_SEC
        while self.setup_tokens.keys() - self.started.copy().keys() and time.monotonic() < deadline:
            time.sleep(RETRY_SEC)
        self._ended.set()
        self._verifier.result()

    def request(self, method, path, body=None, *, token=None):
        """None if the API or its store is away, which leaves a write's outcome unknown."""
        if not (address := self._deployment.address):
            return None
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            with closing(HTTPConnection(address, timeout=PATIENCE_SEC)) as connection:
                connection.request(method, path, body and json.dumps(body), headers)
                response = connection.getresponse()
                # Headers that were cut off look like an answer with no body.
                answer = Answer(response.status, response.headers, json.load(response))
        except (ConnectionError, HTTPException, json.JSONDecodeError):
            return None
        if answer.status == 503:
            self.unavailable.append(answer)
            return None
        return answer

    def _create_jobs(self):
        while not self._no_more_jobs.wait(CREATE_EVERY_SEC):
            run_at = format_instant(burst_after(now_ms() + random.randint(*LEAD_MS)))
            job = {
                "webhook_url": self.receiver.url,
                "schedule": {"run_at": run_at},
                "payload": {"run_at": run_at},
                "timeout_ms": self._timeout_ms,
                "retry_base_sec": 1,
            }
            answer = self.request("POST", "/v1/jobs", job)
            if answer and answer.status == 202:
                self.setup_tokens[answer.body["job_id"]] = answer.body["setup_token"]
            elif answer and not _came_too_late(answer):
                self.unexpected.append(f"creating a job got {answer.status}: {answer.body}")

    def _answer_challenges(self):
        while not self._ended.is_set():
            with suppress(queue.Empty):
                challenge = self.receiver.challenges.get(timeout=RETRY_SEC).body
                if challenge["job_id"] not in self.started:
                    self._call_back(challenge["job_id"], challenge["challenge"])

    def _call_back(self, job_id, challenge):
        path, is_repeat = f"/v1/jobs/{job_id}/verify", False
        while not (answer := self.request("POST", path, {"challenge": challenge})):
            if self._ended.wait(RETRY_SEC):
                return
            is_repeat = True
        if answer.status == 200:
            self.started[job_id] = answer.body
        elif answer.status == 409 and is_repeat:
            self.started[job_id] = None
        else:
            self.unexpected.append(f"verifying {job_id} got {answer.status}: {answer.body}")


def _came_too_late(answer):
    """A request can wait for the store until its `run_at` has passed."""
    return answer.status == 400 and answer.body.get("field") == "schedule.run_at"
