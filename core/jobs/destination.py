"""Where a job's triggers go: the kind of target, its address, and the secrets that sign them."""

import msgspec

from agentcron.core.jobs.credentials import Credential
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.verification import Verification
from agentcron.core.storage.table import Part


class Destination(Part):
    kind: str = "webhook"
    """The name under which `core/assembly.py` registers its `Target`."""
    name: str | None = None
    """Set if it is a declared target, which then has the address and the secrets."""
    endpoint: Endpoint | None = None
    """Verified, or declared by a trusted program."""
    verification: Verification | None = None
    secrets: list[Credential] = msgspec.field(default_factory=list)
    untaken_since_ms: int | None = None
    """Set while nobody takes the triggers that are on offer."""
    attended_at_ms: int = 0
    """When whoever takes them was last seen to be busy with another trigger."""
    named_at_ms: int = 0
    """When it took the place of another target, to which the job's earlier runs went."""

    @property
    def shown_endpoint(self) -> Endpoint | None:
        """The verified endpoint or, until there is one, the candidate."""
        return self.endpoint or (self.verification.candidate if self.verification else None)
