"""One run of the user's command: its input, its environment, its end and its steering."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcron.adapters.commands.local import LocalCommands
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.directives import MAX_REPLY_BYTES, check_field_names
from agentcron.core.ports.commands import Command, Commands
from agentcron.core.ports.transport import Reply

STOP_GRACE_SEC = 10
STEERING_VARIABLE = "AGENTCRON_STEERING_FILE"
_NO_TIMEOUT_MS = sys.maxsize
"""The lease keeps the time, since it also says why a command was stopped."""


class BadSteering(Exception): ...


@dataclass(frozen=True)
class RunningCommand:
    _commands: Commands
    _steering_file: Path

    def wait(self, timeout_ms: int) -> Reply | None:
        """How it ended, or None if it still runs."""
        return next(iter(self._commands.collect(timeout_ms)), None)

    def steering(self) -> dict[str, Any]:
        """What the command wrote to its steering file.

        The service judges the values, so that the run's detail explains a wrong one.
        """
        try:
            with self._steering_file.open("rb") as file:
                return _steering_fields(file.read(MAX_REPLY_BYTES + 1))
        except OSError as error:
            raise BadSteering(f"The file cannot be read: {error.strerror}.") from None
        except Refusal as refusal:
            raise BadSteering(refusal.message.replace("The body", "The file")) from None


def _steering_fields(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_REPLY_BYTES:
        raise BadSteering(f"The file is over {MAX_REPLY_BYTES} bytes.")
    fields = json_text.decode(content) if content.strip() else {}
    if isinstance(fields, dict) and fields.keys() == {"cronjob"}:  # As in a webhook's reply.
        fields = fields["cronjob"]
    if not isinstance(fields, dict):
        raise BadSteering('Write a JSON object, such as {"next_in_sec": 600}.')
    check_field_names(fields)
    return fields


@contextmanager
def running(arguments: Sequence[str], delivery_id: str, trigger: bytes) -> Iterator[RunningCommand]:
    """Run the command. It is stopped, with all that it started, if it outlasts the block."""
    with (
        tempfile.TemporaryDirectory(prefix="agentcron-", ignore_cleanup_errors=True) as directory,
        closing(LocalCommands(grace_sec=STOP_GRACE_SEC, keeps_output=False)) as commands,
    ):
        steering_file = Path(directory, "steering.json")
        steering_file.touch()
        env = _without_credentials() | {STEERING_VARIABLE: str(steering_file)}
        commands.submit(
            Command("run", delivery_id, arguments, os.curdir, env, trigger, _NO_TIMEOUT_MS, 0)
        )
        yield RunningCommand(commands, steering_file)


def _without_credentials() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name == "AGENTCRON_URL" or not name.upper().startswith("AGENTCRON_")
    }
