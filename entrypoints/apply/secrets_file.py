"""Signing secrets by agent id or `target:NAME`, in a JSON file that only its owner can read.

An agent is marked as owed a secret before the request that issues one. So a later run can tell a
secret that was lost on its way here, which it must replace, from one that is kept elsewhere.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import msgspec

from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.config.private_files import replace_whole


class _Entry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    hmac_secret: str | None = None
    owed: str | None = None
    """The retry key for replacing a secret that never arrived."""


class SecretsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = path.resolve()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Runs take turns, or one would replace the secret that another is about to write."""
        with self._explained():
            directory = os.open(self._target.parent, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)
            yield
        finally:
            os.close(directory)

    def check_writable(self) -> None:
        self._read()
        with self._explained():
            tempfile.TemporaryFile(dir=self._target.parent).close()

    def has_secret(self, agent_id: str) -> bool:
        return self._read().get(agent_id, _Entry("")).hmac_secret is not None

    def owed(self, agent_id: str) -> str | None:
        return self._read().get(agent_id, _Entry("")).owed

    def mark_owed(self, agent_id: str, name: str) -> None:
        self._write(self._read() | {agent_id: _Entry(name, owed=str(uuid4()))})

    def keep(self, agent_id: str, name: str, hmac_secret: str) -> None:
        self._write(self._read() | {agent_id: _Entry(name, hmac_secret)})

    def forget(self, agent_id: str) -> None:
        entries = self._read()
        if entries.pop(agent_id, None):
            self._write(entries)

    def _read(self) -> dict[str, _Entry]:
        with self._explained():
            text = self._target.read_text("utf-8-sig") if self._target.exists() else ""
            return msgspec.json.decode(text.strip() or "{}", type=dict[str, _Entry])

    def _write(self, entries: dict[str, _Entry]) -> None:
        content = msgspec.json.format(msgspec.json.encode(entries)) + b"\n"
        with self._explained():
            replace_whole(self._target, content)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, msgspec.DecodeError) as problem:
            cause = problem.strerror if isinstance(problem, OSError) else "it holds something else"
            raise CannotApply(
                f"Cannot keep secrets in {self.path}: {cause}. Name another file with --secrets."
            ) from None
