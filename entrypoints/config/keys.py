"""The keys that encrypt stored secrets: those given, or a file beside the SQLite database."""

import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from agentcron.adapters.storage.urls import sqlite_path
from agentcron.core.base.errors import CannotStart

log = logging.getLogger(__name__)

_MIN_KEY_LENGTH = 32
_HOW_TO_MAKE_ONE = "`openssl rand -hex 32` makes one."


def parse_keys(text: str) -> tuple[str, ...]:
    keys = tuple(key.strip() for key in text.split(",") if key.strip())
    if not keys or min(map(len, keys)) < _MIN_KEY_LENGTH:
        raise ValueError(
            f"must hold a key of {_MIN_KEY_LENGTH} or more characters, or several such keys "
            f"separated by commas, newest first. {_HOW_TO_MAKE_ONE}"
        )
    return keys


def find_keys(given: tuple[str, ...], store_url: str) -> tuple[str, ...]:
    """The keys that are given or, failing that, those in the key file.

    Call it before the store is opened, while a new database can be told from an old one.
    """
    if given:
        return given
    database = sqlite_path(store_url)
    if database is None:
        raise CannotStart(
            "AGENTCRON_STORE is not an SQLite URL, such as sqlite:///agentcron.db, so "
            f"AGENTCRON_SECRET_KEY is required. {_HOW_TO_MAKE_ONE}"
        )
    key_file = _key_file_of(database)
    try:
        return parse_keys(_read_or_create(key_file, database))
    except ValueError as problem:
        raise CannotStart(f"The key file {key_file} {problem}") from None
    except OSError as problem:
        raise CannotStart(
            f"Cannot use the key file {key_file}: {problem.strerror}. Point AGENTCRON_STORE at a "
            "directory that exists and that this user can write to, or set AGENTCRON_SECRET_KEY."
        ) from None


def existing_key_file(store_url: str) -> Path | None:
    database = sqlite_path(store_url)
    return _key_file_of(database) if database and _key_file_of(database).exists() else None


def _key_file_of(database: Path) -> Path:
    return Path(f"{database.resolve()}.key")  # Every name for the database leads to the same key.


def _read_or_create(key_file: Path, database: Path) -> str:
    # In this order: a process that starts beside this one makes the key, then the database.
    has_data = database.is_file() and database.stat().st_size > 0
    if not key_file.exists():
        if has_data:
            raise CannotStart(
                f"The database {database} exists, but its key file {key_file} does not. Restore "
                "that file, or set AGENTCRON_SECRET_KEY to the key that the database was made "
                "with. To start afresh, move the database away."
            )
        _create(key_file)
    return key_file.read_text(encoding="utf-8-sig", errors="replace")


def _create(key_file: Path) -> None:
    """Create the key file, whole and with mode 0600. Of racing processes the first wins."""
    with tempfile.NamedTemporaryFile("w", dir=key_file.parent, prefix=key_file.name) as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, key_file)
            fields = {"path": str(key_file), "advice": "Back it up apart from the database."}
            log.info("key file created", extra={"fields": fields})
