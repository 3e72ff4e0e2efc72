"""What a `job` command works with: one service, the credentials file and the terminal."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
from urllib3.util import parse_url

from agentcron.client import ApiError, Client, Job, NoAnswer
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob
from agentcron.entrypoints.cli.job.text import job_lines, printable
from agentcron.entrypoints.shapes.views.jobs import JobView

_TIMEOUT_SEC = 10


@dataclass(frozen=True)
class Session:
    client: Client
    url: str
    credentials: CredentialsFile
    as_json: bool

    def find(self, id_or_name: str) -> SavedJob:
        return self.credentials.find(self.url, id_or_name)

    def saved_jobs(self) -> list[SavedJob]:
        return [job for job in self.credentials.read() if job.service_url == self.url]

    def job(self, id_or_name: str) -> Job:
        saved = self.find(id_or_name)
        if saved.management_token is None:
            raise click.ClickException(
                f"That job is not set up yet. Run `agentcron job finish {saved.job_id}`."
            )
        return self.client.job(saved.job_id, saved.management_token)

    def report_job(self, view: JobView) -> None:
        condition = self.job(view["job_id"]).condition()
        self.report({**view, "condition": condition}, job_lines(view, condition))

    def report(self, answer: Mapping[str, object], lines: Iterable[str]) -> None:
        click.echo(json.dumps(answer) if self.as_json else "\n".join(map(printable, lines)))


@contextmanager
def open_session(url: str, credentials: Path, as_json: bool) -> Iterator[Session]:
    """Open the session, and turn whatever goes wrong inside it into one line."""
    token = os.environ.get("AGENTCRON_REGISTRATION_TOKEN", "").strip() or None
    try:
        with Client(url, registration_token=token, timeout_sec=_TIMEOUT_SEC) as client:
            same_spelling = parse_url(url.strip()).url.rstrip("/")
            yield Session(client, same_spelling, CredentialsFile(credentials), as_json)
    except NoAnswer as error:
        advice = "Start `agentcron serve`, or set --url or AGENTCRON_URL."
        if error.may_have_happened:
            advice = "The request may have been carried out."
        raise click.ClickException(printable(f"{error}. {advice}")) from None
    except (ApiError, ValueError) as error:
        raise click.ClickException(printable(str(error))) from None
