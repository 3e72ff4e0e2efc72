"""Take a trigger, hold its lease while the command runs, and report. Outages are waited out."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

import click

from agentcron.client import (
    ApiError,
    InvalidRequest,
    Job,
    NoAnswer,
    NotFound,
    PayloadTooLarge,
)
from agentcron.core.delivery.completions import Verdict
from agentcron.core.wire.receiving import read_trigger
from agentcron.entrypoints.cli.pull.lease import Lease
from agentcron.entrypoints.cli.pull.process import BadSteering, RunningCommand, running
from agentcron.entrypoints.cli.pull.source import Source
from agentcron.entrypoints.cli.pull.terminal import Stopped, StopSignals, note
from agentcron.entrypoints.shapes.views.work import Completed, LeasedTrigger
from agentcron.receiver import VerificationError, verify_trigger

WAIT_SEC = 25
FIRST_PAUSE_SEC = 0.25
LONGEST_PAUSE_SEC = 5
_WHY_STOPPED = {
    "timed_out": "it has reached its completion timeout of {completion_timeout_sec} s",
    "lost": "its lease is lost",
}

T = TypeVar("T")


class Consumer:
    def __init__(self, source: Source, command: Sequence[str], lease_sec: int) -> None:
        self._source = source
        self._command = command
        self._lease_sec = lease_sec
        self._has_noted_completion = False

    def run(self, *, once: bool) -> bool:
        """Take and run triggers. Returns False if the one run failed, or if a run was abandoned."""
        signals, succeeded = StopSignals(), True
        with suppress(Stopped):
            leased = self._take(wait_sec=0)  # Wrong credentials are refused before any promise.
            unchecked = "" if self._source.hmac_secret else " With no secret, none is verified."
            note(f"Taking triggers for {self._source.inbox.id}.{unchecked}")
            while True:
                while leased is None:
                    self._note_if_completed()
                    leased = self._take(WAIT_SEC)
                with signals.deferred():
                    succeeded = False  # It stays so if a second signal abandons the run.
                    succeeded = self._work(leased) or not once
                if once:
                    break
                leased = None
        return succeeded

    def _take(self, wait_sec: int) -> LeasedTrigger | None:
        take = partial(self._source.inbox.take, wait_sec=wait_sec, lease_sec=self._lease_sec)
        return _until_answered(take)

    def _note_if_completed(self) -> None:
        """Say so, once, if the job has completed.

        The wait goes on, since a retry may be due and an edit can restart the job.
        """
        inbox = self._source.inbox
        if self._has_noted_completion or not isinstance(inbox, Job):
            return
        with suppress(NoAnswer, ApiError):  # The take that follows meets the same, and reports it.
            job = inbox.get()
            if job["status"] == "completed":
                self._has_noted_completion = True
                note(
                    f"The job has completed ({job['status_reason']}), so it starts no new run. "
                    "Still waiting, for a retry or an edit that restarts it."
                )

    def _work(self, leased: LeasedTrigger) -> bool:
        lease = Lease(self._source.client, leased, self._lease_sec)
        url, body, secret = leased["complete_url"], leased["body"], self._source.hmac_secret
        try:
            trigger = (
                verify_trigger(body, leased["headers"], secret) if secret else read_trigger(body)
            )
        except VerificationError as error:
            return self._refuse(url, error)
        label = f"Run {trigger['run_number']}, attempt {trigger['attempt']}"
        with running(self._command, trigger["delivery_id"], body.encode()) as command:
            reply = lease.hold(command)
            if isinstance(reply, str):
                why = _WHY_STOPPED[reply].format(**leased)
                note(f"{label}: {why}, so the command is being stopped.")
                return False
            steering = _steering_of(command)
        if (exit_status := reply.exit_code) is None:
            self._report(url, "failed", {})
            raise click.ClickException(
                f"Cannot start {self._command[0]!r}: {reply.stderr.decode()}. "
                "If it is a script, check its #! line."
            )
        verdict: Verdict = "failed" if exit_status else "succeeded"
        counted = self._report(url, verdict, steering)
        ending = f"signal {-exit_status}" if exit_status < 0 else f"exit status {exit_status}"
        note(f"{label}: {verdict} ({ending}).{'' if counted else ' It had already been closed.'}")
        return verdict == "succeeded"

    def _refuse(self, complete_url: str, error: VerificationError) -> bool:
        self._report(complete_url, "failed", {})
        if error.check != "timestamp":
            raise click.ClickException(
                f"A trigger failed its {error.check} check, so the command was not run. "
                "Check the hmac_secret in AGENTCRON_HMAC_SECRET or the credentials file."
            )
        note(f"A trigger was not run. {error}")  # As after a sleep. Its retry is signed afresh.
        return False

    def _report(self, complete_url: str, verdict: Verdict, steering: dict[str, Any]) -> bool:
        """Report how the run ended, and return whether that counted."""

        def complete() -> Completed:
            return self._source.client.complete(complete_url, verdict, **steering)

        try:
            completed = _until_answered(complete)
        except NotFound:
            return False
        except (InvalidRequest, PayloadTooLarge) as refusal:
            if not steering:
                raise
            _note_unapplied(refusal.message)
            return self._report(complete_url, verdict, {})
        if "steering" in completed and (why := completed["steering"]["not_applied"]):
            _note_unapplied(why)
        return completed["counted"]


def _steering_of(command: RunningCommand) -> dict[str, Any]:
    try:
        return command.steering()
    except BadSteering as problem:
        _note_unapplied(str(problem))
        return {}


def _note_unapplied(why: str) -> None:
    note(f"The steering was not applied. {why}")


def _until_answered(request: Callable[[], T]) -> T:
    pause_sec, has_failed = FIRST_PAUSE_SEC, False
    while True:
        try:
            answer = request()
        except (NoAnswer, ApiError) as error:
            asked_sec = 0
            if isinstance(error, ApiError):
                if error.status < 500 and error.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                asked_sec = error.details.get("retry_after_sec", 0)
            if not has_failed:
                note(f"{error}. Trying until the service is back.")
            time.sleep(max(pause_sec, asked_sec))
            pause_sec, has_failed = min(2 * pause_sec, LONGEST_PAUSE_SEC), True
        else:
            if has_failed:
                note("The service is back.")
            return answer
