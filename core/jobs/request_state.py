"""How a request stands, whether it is an attempt, a watch's check or a challenge."""

from agentcron.core.storage.table import Part


class RequestState(Part, kw_only=True):
    due_at_ms: int
    token: str | None = None
    """Set while it is under way. Only the holder may record the outcome."""
    overdue_at_ms: int | None = None
    """When it is given up, if nothing more has been heard."""

    @property
    def wake_at_ms(self) -> int:
        return self.overdue_at_ms or self.due_at_ms

    def close(self) -> None:
        """Refuse any outcome that comes from now on."""
        self.token = self.overdue_at_ms = None
