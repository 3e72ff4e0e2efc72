"""What a job's owner asked for: when it runs, what it carries, and how it is delivered."""

from typing import Literal

import msgspec

from agentcron.core.jobs.caps import Caps
from agentcron.core.jobs.options import NO_OPTIONS, Options
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.cipher import Sealed
from agentcron.core.schedules.schedule import Once, Schedule
from agentcron.core.storage.sealing import seal_text, unseal_text
from agentcron.core.storage.table import Part
from agentcron.core.storage.transaction import Transaction

MAX_PROMPT_BYTES = 32 * 1024
MAX_LABELS = 10
_NO_PAYLOAD = "{}"

SessionMode = Literal["fresh", "keep"]


class Spec(Part, kw_only=True):
    name: str | None = None
    schedule: Schedule
    settings: DeliverySettings
    options: Options = NO_OPTIONS
    payload: Sealed | None = None
    prompt: Sealed | None = None
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    session: SessionMode = "fresh"
    then: str | None = None
    """The declared target that gets each result."""
    on_failure: str | None = None
    """The declared target that is told of failures."""
    caps: Caps | None = None

    @property
    def is_loop(self) -> bool:
        """Whether it is a one-time job that its own replies can start again."""
        return self.options.steerable and isinstance(self.schedule, Once)

    @property
    def fires_once(self) -> bool:
        return isinstance(self.schedule, Once) and not self.is_loop

    def payload_json(self, tx: Transaction) -> str:
        return unseal_text(tx, self.payload) or _NO_PAYLOAD


def seal_payload(tx: Transaction, payload_json: str, current: Sealed | None) -> Sealed | None:
    return None if payload_json == _NO_PAYLOAD else seal_text(tx, payload_json, current)
