"""What a job carries when it belongs to an agent."""

from agentcron.core.jobs.watch_state import Watch
from agentcron.core.storage.table import Part


class Owner(Part):
    agent_id: str
    lane: str = ""
    """That of the agent's webhook, when this job was last saved."""
    armed_at_ms: int = 0
    """As release 1 stored it. The job's own `armed_at_ms` takes over at the next change."""
    suspended: bool = False
    """The agent is inactive or halted."""
    initial_requested_at_ms: int | None = None
    """Set on the agent's own job while its initial processing is still to be dispatched."""


class Named(Part):
    """A named schedule's own fields. Its timing is the job's schedule."""

    id: str
    key: str
    name: str
    instruction: str
    expression: str | None
    timezone: str
    enabled: bool
    revision: int = 1
    last_fired_at_ms: int | None = None
    watch: Watch | None = None
    stopped_by_reply: bool = False
    """A reply turned it off, and nobody has enabled it since."""
