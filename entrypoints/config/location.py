"""The one rule by which every command finds its service."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agentcron.entrypoints.config.home import Home
from agentcron.entrypoints.config.private_files import is_locked

DEFAULT_DATABASE = Path("agentcron.db")
DEFAULT_URL = "http://127.0.0.1:8080"


class Location(NamedTuple):
    store: Literal["named", "folder", "own", "none"]
    """Where its store is. With `none` and a `url`, the service is somewhere else."""
    url: str | None = None
    """Where it was said to be."""

    def environment(self) -> Mapping[str, str]:
        """The settings with which to open its store."""
        return Home().environment() if self.store == "own" else os.environ


def locate(url: str | None = None) -> Location:
    """The service that a variable names, else that of this folder's database, else one's own."""
    url, home = url or os.environ.get("AGENTCRON_URL", "").strip() or None, Home()
    if os.environ.get("AGENTCRON_STORE", "").strip():
        return Location("named", url)
    if url and (own := home.last_address()) and is_same_url(url, own.url):
        return Location("own")
    if DEFAULT_DATABASE.exists():
        return Location("own" if _is_own(home) and not url else "folder", url)
    return Location("own" if home.database.exists() and not url else "none", url)


def is_same_url(one: str, other: str) -> bool:
    def spelling(url: str) -> str:
        return url.strip().rstrip("/").lower().replace("//localhost", "//127.0.0.1", 1)

    return spelling(one) == spelling(other)


@contextmanager
def serving_here() -> Iterator[None]:
    """Let commands in other folders know that this one has a running service."""
    with ExitStack() as stack:
        with suppress(OSError):  # A system service may have no home.
            _serving_note().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note = stack.enter_context(_serving_note().open("wb", buffering=0))
            fcntl.flock(note, fcntl.LOCK_SH)
            note.write(bytes(Path.cwd()))
        yield


def served_from() -> str | None:
    """The folder in which this user last started `serve` or `api`, if one is still running."""
    note = _serving_note()
    return os.fsdecode(note.read_bytes()) if is_locked(note, shared_too=True) else None


def _serving_note() -> Path:
    return Home().state / "serving"


def _is_own(home: Home) -> bool:
    return DEFAULT_DATABASE.resolve() == home.database.resolve()
