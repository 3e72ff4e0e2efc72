"""The file in which `agentcron job` keeps each job's tokens and secret."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from agentcron.core.base.errors import near_miss
from agentcron.entrypoints.config.private_files import replace_whole


class SavedJob(msgspec.Struct, omit_defaults=True):
    service_url: str
    """Who issued the tokens. They are sent nowhere else."""
    job_id: str
    name: str | None = None
    setup_token: str | None = None
    management_token: str | None = None
    hmac_secret: str | None = None

    def is_same_job(self, other: "SavedJob") -> bool:
        return (self.service_url, self.job_id) == (other.service_url, other.job_id)


class _Contents(msgspec.Struct):
    jobs: list[SavedJob]


@dataclass(frozen=True)
class CredentialsFile:
    path: Path

    def read(self) -> list[SavedJob]:
        """Read the file. That needs no lock, since it is only ever replaced whole."""
        with self._explained("read"):
            content = self.path.read_bytes() if self.path.exists() else b""
            return msgspec.json.decode(content, type=_Contents).jobs if content.strip() else []

    def find(self, service_url: str, id_or_name: str) -> SavedJob:
        jobs = self.read()
        named = [job for job in jobs if id_or_name.strip() in (job.job_id, job.name)]
        here = [job for job in named if job.service_url == service_url]
        if len(here) == 1:
            return here[0]
        if here:
            problem = f"names several jobs. Give an id: {', '.join(job.job_id for job in here)}."
        elif named:
            problem = f"was not made at {service_url}. Add --url {named[0].service_url}."
        else:
            suggestion = near_miss(id_or_name, [job.name or job.job_id for job in jobs])
            problem = f"is not in {self.path}.{suggestion or ' See `agentcron job list`.'}"
        raise click.ClickException(f"{id_or_name!r} {problem}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the file. Hold this from a read to the write that depends on it."""
        with self._explained("write"):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.open(f"{self.path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)

    def save(self, job: SavedJob) -> None:
        self.write([*self._others(job), job])

    def forget(self, job: SavedJob) -> None:
        self.write(self._others(job))

    def write(self, jobs: list[SavedJob]) -> None:
        content = msgspec.json.format(msgspec.json.encode(_Contents(jobs))) + b"\n"
        with self._explained("write"):
            replace_whole(self.path, content)

    def _others(self, job: SavedJob) -> list[SavedJob]:
        return [other for other in self.read() if not other.is_same_job(job)]

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise click.ClickException(
                f"Cannot {action} {self.path}: {cause}. Mend it, or give another --credentials."
            ) from None
