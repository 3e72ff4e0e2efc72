"""The port that runs commands. Nothing here blocks but `collect` and `close`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from agentcron.core.ports.transport import Reply


class Command(NamedTuple):
    id: str
    delivery_id: str
    """The same for every attempt of a run. The command gets it as AGENTCRON_DELIVERY_ID."""
    argv: Sequence[str]
    """Passed as it is. There is no shell."""
    cwd: str
    env: Mapping[str, str]
    """All of its environment, but for the delivery id. Nothing is inherited."""
    stdin: bytes
    timeout_ms: int
    max_output_bytes: int
    """Of each stream. Longer output keeps its start and its end, and the reply is not whole."""


class Commands(Protocol):
    """Runs each command once, and gives one `Reply` for it.

    The reply has an `exit_code`, or else a `failure`: `not_started` with the system's reason in
    `stderr`, `timeout` or `interrupted`. By then a command that was cut short is gone, with all
    that it started. So is one whose runner is killed.
    """

    def submit(self, command: Command) -> None:
        """Start it, after ending whatever is left on this machine of the same delivery."""

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        """The replies that are ready, waiting up to `wait_ms` of real time if none is."""

    def stop(self, command_id: str) -> None:
        """Ask it to end, and soon force it. Its reply is `interrupted`, unless it ended first."""

    def close(self) -> None:
        """Stop every command, and wait until they are gone."""
