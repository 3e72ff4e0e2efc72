"""The promise, checked for each job against what its client was told and its receiver saw."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.support.receiver import PATIENCE_SEC
from tests.support.service import eventually


@dataclass
class History:
    """One job, which has one occurrence."""

    job_id: str
    is_stored: bool = True
    is_started: bool = True
    challenge_failure: str | None = None
    credentials: dict | None = None
    runs: list = field(default_factory=list)
    """The service's log, which only the credentials can read."""
    lost_attempts: int = 0
    arrivals: list = field(default_factory=list)

    @property
    def is_settled(self):
        if not self.is_stored or not self.is_started:
            return True
        if not self.credentials:
            return bool(self.arrivals)
        return bool(self.runs) and all(run["status"] != "pending" for run in self.runs)

    @property
    def has_logged_cause(self):
        if not self.is_started:
            return bool(self.challenge_failure)
        return any(run["status"] != "succeeded" and run["final_reason"] for run in self.runs)

    @property
    def is_lost(self):
        return not self.arrivals and not self.has_logged_cause

    @property
    def was_given_up_unanswered(self):
        ended = [run for run in self.runs if run["status"] != "pending"]
        return any(0 < run["attempts"] <= self.lost_attempts for run in ended)

    @property
    def has_two_delivery_ids(self):
        entries = [*self.runs, *(arrival.body for arrival in self.arrivals)]
        return len({entry["delivery_id"] for entry in entries}) > 1

    @property
    def came_early(self):
        return any(arrival.at_ms < self._due_at_ms(arrival) for arrival in self.arrivals)

    def breaches(self):
        secret = self.credentials and self.credentials["hmac_secret"]
        checks = {
            "the job is gone": not self.is_stored,
            "nothing arrived, and no cause is logged": self.is_lost,
            "it was given up because workers died": self.was_given_up_unanswered,
            "it has two delivery ids": self.has_two_delivery_ids,
            "it arrived early": self.came_early,
            "its run never ended": bool(self.arrivals) and not self.is_settled,
            "it is logged twice": len(self.runs) > 1,
            "its signature is wrong": secret
            and not all(arrival.is_signed_with(secret) for arrival in self.arrivals),
        }
        return [f"{self.job_id}: {breach}" for breach, found in checks.items() if found]

    def _due_at_ms(self, arrival):
        """The latest of what was asked for, what was promised and what the trigger says."""
        instants = [arrival.body["payload"]["run_at"], arrival.body["scheduled_at"]]
        if self.credentials:
            instants.append(self.credentials["next_run_at"])
        return max(round(datetime.fromisoformat(text).timestamp() * 1000) for text in instants)


@dataclass
class Audit:
    histories: list
    problems: list

    @property
    def lost_attempts(self):
        return sum(history.lost_attempts for history in self.histories)

    @property
    def repeats(self):
        return sum(len(history.arrivals[1:]) for history in self.histories)


def audit(deployment, traffic):
    """Ends the traffic, waits for every job to settle, and checks each."""
    traffic.finish()
    job_ids = sorted(traffic.setup_tokens.keys() | traffic.started.keys())
    arrivals, histories = defaultdict(list), {}
    unsettled, deadline = job_ids, None
    while unsettled and (deadline is None or time.monotonic() < deadline):
        histories |= {job_id: _look_up(traffic, job_id) for job_id in unsettled}
        # After the log is read, so that whatever it shows as delivered is in the queue.
        while not traffic.receiver.triggers.empty():
            arrival = traffic.receiver.triggers.get()
            arrivals[arrival.body["job_id"]].append(arrival)
        for job_id, history in histories.items():
            history.arrivals = arrivals[job_id]
        unsettled = [job_id for job_id in unsettled if not histories[job_id].is_settled]
        deadline = deadline or time.monotonic() + PATIENCE_SEC
        time.sleep(0.5)
    breaches = [breach for history in histories.values() for breach in history.breaches()]
    problems = [*breaches, *traffic.unexpected, *deployment.surprises()]
    return Audit(list(histories.values()), problems)


def _look_up(traffic, job_id):
    def get(path, token):
        answer = eventually(lambda: traffic.request("GET", f"/v1/jobs/{job_id}{path}", token=token))
        assert answer.status in (200, 401), answer.body
        history.is_stored = answer.status == 200
        return answer.body

    credentials = traffic.started.get(job_id)
    history = History(job_id, is_started=job_id in traffic.started, credentials=credentials)
    if credentials:
        token = credentials["management_token"]
        history.runs = get("/runs", token).get("runs", [])
        for run in history.runs:
            if run["attempts"] > 1 or run["status"] != "succeeded":
                attempts = get(f"/runs/{run['run_id']}", token)["deliveries"]
                history.lost_attempts += sum(attempt["outcome"] == "lost" for attempt in attempts)
    elif setup_token := traffic.setup_tokens.get(job_id):
        verification = get("/verification", setup_token).get("verification", {})
        if verification.get("status") == "pending":
            history.challenge_failure = verification["last_result"]
    return history
