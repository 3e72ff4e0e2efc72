"""What a job carries when it belongs to an agent, or to another job's run."""

from typing import Literal

from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part


class Ownership(Part):
    agent_id: str
    suspended: bool = False
    """The agent is inactive or halted."""
    initial_due_at_ms: int | None = None
    """Set on the agent's own job while its initial processing is still to be dispatched."""


class Origin(Part):
    """The run whose result or failure a one-time job hands on. A target's test has none."""

    purpose: Literal["then", "on_failure", "test"]
    job_id: str = ""
    run_id: str = ""


class Named(Part):
    """A named schedule's own fields. Its timing is the job's schedule."""

    id: str
    key: str
    name: str
    instruction: Sealed | None
    expression: str | None
    timezone: str
    enabled: bool
    revision: int = 1
    last_fired_at_ms: int | None = None
    stopped_by_reply: bool = False
    """A reply turned it off, and nobody has enabled it since."""
