"""From a new job to credentials on disk. They are shown once, so each step can be taken again."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import click

from agentcron.client import Unauthorized
from agentcron.entrypoints.cli.job.credentials import SavedJob
from agentcron.entrypoints.cli.job.session import Session
from agentcron.entrypoints.cli.job.text import printable
from agentcron.entrypoints.client.inputs import Timing
from agentcron.entrypoints.shapes.views.registration import (
    IssuedCredentials,
    PolledWithCredentials,
    SetupState,
)

_POLL_SEC = 0.2


def register(
    session: Session, webhook_url: str | None, schedule: Timing, fields: dict[str, Any]
) -> SavedJob:
    """Create the job, and save what is needed to finish. With no `webhook_url` it has an inbox."""
    credentials, name = session.credentials, fields.get("name")
    with credentials.locked():
        if name and any(job.name == name for job in session.saved_jobs()):
            raise click.ClickException(
                f"You have a job named {name!r}. Finish or delete it, or give another --name."
            )
        credentials.write(credentials.read())  # If this fails, no job has been made.
        try:
            if webhook_url is None:
                with _uninterrupted():
                    issued = session.client.create_inbox_job(schedule, **fields)
                    saved = SavedJob(session.url, issued["job_id"], name)
                    _keep(session, saved, issued)
                return saved
            created = session.client.create_job(webhook_url, schedule, **fields)
        except Unauthorized:
            raise click.ClickException(
                "This service needs its registration token. Set AGENTCRON_REGISTRATION_TOKEN to it."
            ) from None
        saved = SavedJob(session.url, created["job_id"], name, created["setup_token"])
        credentials.save(saved)
    return saved


def wait_for_credentials(session: Session, job_id: str, wait_sec: int, *, resend: bool) -> None:
    """Wait for the credentials and save them. With `resend`, a failed challenge goes again."""
    deadline = time.monotonic() + wait_sec
    finish = f"run `agentcron job finish {job_id}`"
    while state := _claim(session, job_id):
        if state["credentials"] != "not_yet_verified":
            why = "expired" if state["credentials"] == "expired" else "were issued, but not saved"
            raise click.ClickException(
                f"The credentials {why}. Run `agentcron job delete {job_id}`, and create it again."
            )
        if state["last_result"] or state["status"] != "pending":
            if not resend:
                result = printable(state["last_result"] or state["status"])
                raise click.ClickException(
                    f"The webhook did not echo its challenge ({result}). Mend it, then {finish}."
                )
            click.echo("Sending a new challenge. They go at least 60 s apart.", err=True)
            session.client.job_setup(job_id, session.find(job_id).setup_token or "").retry()
            resend, deadline = False, time.monotonic() + wait_sec
        elif time.monotonic() >= deadline:
            raise click.ClickException(
                f"The webhook is not verified after {wait_sec} s. Check that the service has a "
                f"worker, then {finish}."
            )
        time.sleep(_POLL_SEC)


def _claim(session: Session, job_id: str) -> SetupState | None:
    """How verification stands, or None once the credentials are in the file."""
    with session.credentials.locked(), _uninterrupted():
        saved = session.find(job_id)
        if saved.setup_token is None:
            return None
        session.credentials.save(saved)  # Any poll may be the claim, so first prove we can write.
        answer = session.client.job_setup(job_id, saved.setup_token).poll()
        if "hmac_secret" not in answer:
            return answer["verification"]
        _keep(session, saved, cast(PolledWithCredentials, answer))
        return None


def _keep(
    session: Session, saved: SavedJob, issued: PolledWithCredentials | IssuedCredentials
) -> None:
    saved.setup_token = None
    saved.management_token, saved.hmac_secret = issued["management_token"], issued["hmac_secret"]
    try:
        session.credentials.save(saved)
    except click.ClickException as error:
        session.client.job(saved.job_id, issued["management_token"]).delete()
        raise click.ClickException(
            f"{error.message} The job was deleted, since nobody could have stopped it later."
        ) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block has ended."""
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
