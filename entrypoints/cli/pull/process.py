"""One run of the user's command: its input, its environment, its end and its steering."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcron.adapters.commands import watchdog
from agentcron.adapters.commands.local import watched
from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal
from agentcron.core.delivery.directives import MAX_REPLY_BYTES, check_field_names

STOP_GRACE_SEC = 10
STEERING_VARIABLE = "AGENTCRON_STEERING_FILE"


class BadSteering(Exception): ...


@dataclass(frozen=True)
class RunningCommand:
    _process: subprocess.Popen[bytes]
    _steering_file: Path

    def wait(self, timeout_sec: float) -> int | None:
        """Its exit status, or None if it still runs."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_sec)
        return self._process.returncode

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
def running(arguments: Sequence[str], trigger: bytes) -> Iterator[RunningCommand]:
    """Run the command. It is stopped, with all that it started, if it outlasts the block."""
    with (
        tempfile.TemporaryDirectory(prefix="agentcron-", ignore_cleanup_errors=True) as directory,
        tempfile.TemporaryFile() as standard_input,  # A pipe would block if it is never read.
    ):
        standard_input.write(trigger)
        standard_input.seek(0)
        steering_file = Path(directory, "steering.json")
        steering_file.touch()
        marker = f"{STEERING_VARIABLE}={steering_file}"
        with watched(marker) as pipe:
            process = subprocess.Popen(
                arguments,
                stdin=standard_input,
                env=_without_credentials() | {STEERING_VARIABLE: str(steering_file)},
                start_new_session=True,  # Out of the reach of Ctrl-C.
            )
            try:
                with suppress(BrokenPipeError):
                    pipe.write(str(process.pid).encode())
                yield RunningCommand(process, steering_file)
            finally:
                if process.poll() is None:
                    watchdog.stop_command(process.pid, marker, STOP_GRACE_SEC)
                    process.wait()


def _without_credentials() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name == "AGENTCRON_URL" or not name.upper().startswith("AGENTCRON_")
    }
