"""A message from its commit until it is recorded."""

from dataclasses import dataclass

from agentcron.core.delivery.interfaces import Call
from agentcron.core.delivery.requests import Send
from agentcron.core.delivery.retries import is_success
from agentcron.core.ports.store import Record
from agentcron.core.ports.transport import Reply
from agentcron.core.wire.messages import TriggerMessage


@dataclass(slots=True)
class Outcome:
    """A committed message, and in the end what became of it."""

    send: Send
    job_record: Record
    """As it was committed. Unless someone has changed it, recording needs no read."""
    leave_by_ms: int
    sent_at_ms: int = 0
    left_at_ms: int = 0
    """The same moment, on the monotonic clock."""
    reply: Reply | None = None
    """None if the message never left."""
    record_by_ms: int = 0
    renew_at_ms: int = 0
    """When its lease is next renewed, if it has one."""
    is_being_read: bool = False

    def may_leave(self, now_ms: int) -> bool:
        """Whether it is neither early, after a step of the clock, nor late enough to seem lost."""
        return self.send.decided_at_ms <= now_ms <= self.leave_by_ms

    @property
    def is_delivered(self) -> bool:
        action = self.send.action
        is_trigger = isinstance(action, Call) and isinstance(action.message, TriggerMessage)
        return is_trigger and self.reply is not None and is_success(self.reply)
