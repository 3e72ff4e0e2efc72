"""Whose inbox `pull` reads, and with which credentials."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from agentcron.client import Agent, Client, Job, Unauthorized
from agentcron.entrypoints.cli.job.session import Session, open_session
from agentcron.entrypoints.client.connection import header_value

_TIMEOUT_SEC = 10


class Source(NamedTuple):
    client: Client
    inbox: Job | Agent
    hmac_secret: str | None


@contextmanager
def open_source(
    url: str | None, credentials: Path, job: str | None, agent: str | None
) -> Iterator[Source]:
    """Open the inbox that the options name.

    The client repeats no request, since the consumer does so for as long as it takes.
    """
    secret = _variable("AGENTCRON_HMAC_SECRET")
    with open_session(url, credentials, as_json=False) as session:
        api_key = None if agent is None else _api_key()
        with Client(session.url, api_key=api_key, timeout_sec=_TIMEOUT_SEC, retries=0) as client:
            inbox: Job | Agent
            if agent is not None:
                inbox, refused = client.agent(agent), "AGENTCRON_API_KEY"
            elif token := _variable("AGENTCRON_JOB_TOKEN"):
                if job is None:
                    raise click.UsageError("Give --job with the id of AGENTCRON_JOB_TOKEN's job.")
                inbox, refused = client.job(job, token), "AGENTCRON_JOB_TOKEN for that job id"
            else:
                saved = session.find(_only_job_id(session) if job is None else job)
                session.job(saved.job_id)  # Refuses one that is not set up yet.
                inbox = client.job(saved.job_id, saved.management_token or "")
                refused, secret = f"the token in {credentials}", secret or saved.hmac_secret
            try:
                yield Source(client, inbox, secret)
            except Unauthorized:
                raise click.ClickException(
                    f"The service refused {refused}: it is wrong, or was rotated or revoked. "
                    "Replace it, and run this again."
                ) from None


def _variable(name: str) -> str | None:
    value = os.environ.get(name, "").strip()
    return header_value(value, name) if value else None


def _api_key() -> str:
    if api_key := _variable("AGENTCRON_API_KEY"):
        return api_key
    raise click.UsageError("Set AGENTCRON_API_KEY to a key with the scope agents:inbox.")


def _only_job_id(session: Session) -> str:
    jobs = session.saved_jobs()
    if len(jobs) != 1:
        raise click.UsageError(f"Give --job or --agent: {len(jobs)} jobs are saved for this URL.")
    return jobs[0].job_id
