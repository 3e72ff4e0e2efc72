"""The user's own service: where its files are, and what it leaves there for commands to find."""

import fcntl
import os
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import IO

import msgspec
import platformdirs

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.config.private_files import is_locked, replace_whole

_TAKE_LOCK_WITHIN_SEC = 2


class Address(msgspec.Struct):
    """How to reach the service. It stays after a stop, so that the next start has the same port."""

    url: str
    pid: int
    """Zero while it does not listen."""
    build: str
    api_key: str
    registration_token: str

    def __repr__(self) -> str:
        return f"Address({self.url!r})"


@dataclass(frozen=True)
class Home:
    data: Path = field(default_factory=lambda: platformdirs.user_data_path("agentcron"))
    state: Path = field(default_factory=lambda: platformdirs.user_state_path("agentcron"))
    config: Path = field(default_factory=lambda: platformdirs.user_config_path("agentcron"))

    @property
    def database(self) -> Path:
        return self.data / "agentcron.db"

    @property
    def log(self) -> Path:
        return self.state / "service.log"

    @property
    def settings_file(self) -> Path:
        return self.config / "service.env"

    @property
    def is_running(self) -> bool:
        """Whether any process of the service is left, even one that is starting or stopping."""
        return is_locked(self.state / "service.lock")

    def make_folders(self) -> None:
        try:
            for folder in (self.data, self.state):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise CannotStart(f"Cannot make {error.filename}: {error.strerror}.") from None

    def environment(self) -> dict[str, str]:
        """Its settings. They come from its file alone, so they are the same whoever starts it."""
        from dotenv import dotenv_values

        try:
            given = dotenv_values(self.settings_file, interpolate=False, encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise CannotStart(f"Cannot read {self.settings_file}: {error}.") from None
        settings = {name: text for name, text in given.items() if text}
        return settings | {"AGENTCRON_STORE": f"sqlite:///{self.database}"}

    def take_lock(self) -> IO[bytes]:
        """Become the running service. The lock lasts as long as this process or a fork of it."""
        lock = (self.state / "service.lock").open("ab")
        give_up_at_sec = time.monotonic() + _TAKE_LOCK_WITHIN_SEC
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return lock
            except BlockingIOError:  # It may only be a command that is looking.
                if time.monotonic() > give_up_at_sec:
                    lock.close()
                    raise CannotStart("Your service is running already.") from None
                time.sleep(0.01)

    def last_address(self) -> Address | None:
        try:
            return msgspec.json.decode((self.state / "service.json").read_bytes(), type=Address)
        except (OSError, msgspec.DecodeError):
            return None

    def address(self) -> Address | None:
        """None unless the service listens there now: any other program may have its old port."""
        address = self.last_address()
        return address if address and address.pid and self.is_running else None

    def save_address(self, address: Address) -> None:
        replace_whole(self.state / "service.json", msgspec.json.encode(address))


def this_build() -> str:
    """The version, and when its code was last written, which tells two installs of one apart."""
    folders = os.walk(Path(__file__).parents[2], followlinks=True)
    files = (Path(folder, name) for folder, _, names in folders for name in names)
    written_ns = max(file.stat().st_mtime_ns for file in files if file.suffix == ".py")
    return f"{version('agentcron')}+{written_ns}"
