"""What a `job` command works with: one service, the credentials file and the terminal."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import click
from urllib3.util import parse_url

from agentcron.client import Client, Job, NotFound
from agentcron.core.base import json_text
from agentcron.core.base.errors import near_miss
from agentcron.core.base.identifiers import is_id
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob
from agentcron.entrypoints.cli.job.text import job_lines, printable
from agentcron.entrypoints.cli.service import TIMEOUT_SEC, OutOfReach, Service, open_service
from agentcron.entrypoints.shapes.views.jobs import JobView

_NAMES_OFFERED = 1000


@dataclass(frozen=True)
class Session:
    """A job is reached by its saved token or, if it has none here, by its owner's key."""

    service: Service
    credentials: CredentialsFile
    as_json: bool
    _resources: ExitStack

    @cached_property
    def url(self) -> str:
        return parse_url(self.service.url.strip()).url.rstrip("/")

    @cached_property
    def client(self) -> Client:
        """One with no key."""
        token = self.service.registration_token
        client = Client(self.service.url, registration_token=token, timeout_sec=TIMEOUT_SEC)
        return self._resources.enter_context(client)

    @cached_property
    def owner(self) -> Client | None:
        with suppress(OutOfReach):
            return self.service.owner
        return None

    def find(self, id_or_name: str) -> SavedJob:
        return self.credentials.find(self.url, id_or_name)

    def saved_jobs(self) -> list[SavedJob]:
        with suppress(OutOfReach):
            return [job for job in self.credentials.read() if job.service_url == self.url]
        return []

    def is_owned(self, id_or_name: str) -> bool:
        """Whether to look for it among the key's jobs, and not in the credentials file."""
        is_saved = any(id_or_name.strip() in (it.job_id, it.name) for it in self.saved_jobs())
        return not is_saved and (self.owner is not None or not self.credentials.read())

    def names(self) -> list[str]:
        owned = islice(self.owner.jobs(), _NAMES_OFFERED) if self.owner else ()
        saved = (job.name or job.job_id for job in self.saved_jobs())
        return [*(job.get("key", job["job_id"]) for job in owned), *saved]

    def job(self, id_or_name: str) -> Job:
        if self.is_owned(id_or_name):
            return self._owned_job(id_or_name.strip())
        saved = self.find(id_or_name)
        if saved.management_token is None:
            raise click.ClickException(
                f"That job is not set up yet. Run `agentcron job finish {saved.job_id}`."
            )
        return self.client.job(saved.job_id, saved.management_token)

    def warn_if_no_worker(self, id_or_name: str) -> None:
        client = self.service.owner if self.is_owned(id_or_name) else self.client
        self.service.warn_if_no_worker(client)

    def report_job(self, view: JobView) -> None:
        condition = self.job(view["job_id"]).condition()
        self.report({**view, "condition": condition}, job_lines(view, condition))

    def report(self, answer: Mapping[str, object], lines: Iterable[str]) -> None:
        click.echo(json_text.dumps(answer) if self.as_json else "\n".join(map(printable, lines)))

    def _owned_job(self, name: str) -> Job:
        owner = self.service.owner
        try:
            return owner.job(name if is_id("job", name) else owner.job_by_key(name)["job_id"])
        except NotFound:
            if any(name in (it.job_id, it.name) for it in self.credentials.read()):
                self.find(name)  # It says at which service that one is.
            hint = near_miss(name, self.names()) or " See `agentcron job list`."
            raise click.ClickException(
                printable(
                    f"No job is named {name!r}.{hint} The service is {self.service.description}."
                )
            ) from None


@contextmanager
def open_session(url: str | None, credentials: Path, as_json: bool) -> Iterator[Session]:
    with open_service(url) as service, ExitStack() as resources:
        yield Session(service, CredentialsFile(credentials), as_json, resources)
