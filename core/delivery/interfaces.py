"""The places where the engine can be extended. `core/assembly.py` plugs each one in.

All of them are pure: they change the job and return an `Action`, and the worker performs it once
that change is committed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, cast

from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Delivery, Overlap
from agentcron.core.jobs.request_state import RequestState
from agentcron.core.jobs.results import Answer
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.ports.parser import Read
from agentcron.core.ports.transport import USUAL_REPLY_BYTES, Method, Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.messages import (
    ChallengeMessage,
    CheckMessage,
    PlainMessage,
    TriggerMessage,
)


@dataclass(slots=True)
class Call:
    """An HTTP request or a call of a handler, decrypted and ready to leave."""

    message: ChallengeMessage | CheckMessage | PlainMessage | TriggerMessage
    lane: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    max_reply_bytes: int = USUAL_REPLY_BYTES
    method: Method = "POST"
    is_trusted: bool = False
    """The operator declared its address, so the address guard does not apply."""
    read: Read | None = field(default=None, repr=False)
    """What to make of a reply that has content, away from the worker's loop."""


@dataclass(slots=True)
class Launch:
    """A command to run."""

    lane: str
    delivery_id: str
    argv: list[str] = field(repr=False)
    cwd: str
    env: dict[str, str] = field(repr=False)
    stdin: bytes = field(repr=False)
    max_reply_bytes: int
    read: Read | None = field(default=None, repr=False)


@dataclass(slots=True)
class Notice:
    """A message for a chat, a phone or a mailbox."""

    lane: str
    url: str = field(repr=False)
    title: str = field(repr=False)
    text: str = field(repr=False)
    max_reply_bytes: int = 0
    read: None = None


Action = Call | Launch | Notice


class Uptime(Protocol):
    """What a worker knows about its own recent past."""

    ticking_since_ms: int
    """Whatever fell due after this has waited for a send slot at most, not for downtime."""

    def was_paused(self, from_ms: int, until_ms: int) -> bool:
        """Whether its machine slept or froze at some time between the two."""


class Halt(NamedTuple):
    """Stop the job, and cancel its open runs."""

    cause: str


class Skip(NamedTuple):
    """Log the occurrence as missed."""

    cause: str


class Probe(NamedTuple):
    """Check the job's watch first, and let what it finds decide."""

    watch: Watch


Objection = Halt | Skip | Probe
Precondition = Callable[[Transaction, Job], Objection | None]
"""It says why an occurrence that is due now cannot simply go out, if it cannot."""


class Owner(Protocol):
    """Whoever a job belongs to: an agent, or nobody. Each is made for one job and transaction."""

    target: Destination
    """Where the job's triggers go. A named schedule borrows its agent's."""
    verify_path: str
    """The route that takes the answer to the job's challenge."""

    def dispatch_due(self, uptime: Uptime, objection: Objection | None) -> None:
        """Turn the occurrences that are due into runs or misses, by its own catch-up rule."""

    def prompt(self) -> str: ...

    def require_running(self) -> None:
        """Refuse a run that someone asks for, if the owner is stopped."""

    def payload_json(self, run: Run) -> str: ...

    def sibling_ids(self) -> list[str]:
        """The other jobs that share its target."""


class Result(NamedTuple):
    """What a reply means for the run."""

    verdict: Literal["succeeded", "accepted", "working", "retryable", "failed", "gone"]
    was_away: bool = False
    """The receiver cannot have begun the work, so trying again costs nothing."""
    error: str | None = None
    """The cause of a failure, if the reply's own status does not say it."""
    answer: Answer | None = None
    task_id: str | None = None
    """With `working`: the task to ask about until it ends."""


class Target(Protocol):
    """One way for a trigger to reach its receiver."""

    delivery: Delivery
    """What the API calls it."""
    usual_overlap: Overlap
    """For a job that does not say."""

    def admit(self, tx: Transaction, job: Job, run: Run) -> None:
        """Take on a run that is ready to go out, and number it if it counts from now."""

    def begin(self, tx: Transaction, job: Job, run: Run, owner: Owner) -> Action | None:
        """Start the run's attempt that is due. Returns what to send, if anything."""

    def interpret(self, tx: Transaction, job: Job, reply: Reply) -> Result:
        """Say what the reply means, and what of it to keep."""

    def tend(self, tx: Transaction, job: Job, owner: Owner) -> None:
        """Do whatever else has fallen due. It is called each time that the job wakes."""

    def receiver(self, destination: Destination) -> Endpoint | None:
        """The endpoint that gets triggers now, if one does."""

    def masked_url(self, endpoint: Endpoint) -> str:
        """The endpoint's URL, without what may be a secret."""

    def readiness(self, destination: Destination, now_ms: int) -> tuple[bool, str]:
        """Whether triggers can go out, and a sentence that says where or why not."""


class Source(Protocol):
    """What a watch reads. Each method raises a `Refusal` that says what stands in the way."""

    reports_changes: bool
    """It tells what differs from the last thing delivered, and not the whole value."""

    def validate(self, tx: Transaction, job: Job, watch: Watch) -> None:
        """Check a new watch. What can be supplied later, such as a credential, may be missing."""

    def require_usable(self, tx: Transaction, job: Job, watch: Watch) -> None:
        """Check that `probe` would succeed, without opening any secret."""

    def probe(self, tx: Transaction, job: Job, run: Run, watch: Watch) -> Call | Launch:
        """What to send. Its `read` turns the reply into a `Finding`."""


class JobRequest(Protocol):
    """An attempt, a check or a challenge that a job has open. `requests.py` drives them all."""

    @property
    def state(self) -> RequestState: ...

    @property
    def may_begin(self) -> bool:
        """Whether it is waiting for nothing but its time."""

    @property
    def first_due_at_ms(self) -> int | None:
        """If it is a run's first attempt: the instant from which its delay counts."""

    def timeout_ms(self, tx: Transaction) -> int: ...

    def begin(self, tx: Transaction, owner: Owner) -> Action | None:
        """What to send, or None if it was settled with no request."""

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None: ...

    def withdraw(self, tx: Transaction) -> None:
        """Undo `begin`, since it never left."""

    def lose(self, tx: Transaction) -> int:
        """Note that its worker went silent. Returns how often that has happened to it."""


class Extensions(NamedTuple):
    targets: Mapping[str, Target]
    preconditions: Sequence[Precondition]
    """In order. The first that objects decides."""
    sources: Mapping[str, Source]
    owner_of: Callable[[Transaction, Job], Owner]
    requests: Sequence[Callable[[Job], Iterable[JobRequest]]]
    """Each finds the open requests of one kind. They are sent in this order."""


def extensions_of(tx: Transaction) -> Extensions:
    return cast(Extensions, tx.extensions)


def target_of(tx: Transaction, destination: Destination) -> Target:
    return extensions_of(tx).targets[destination.kind]


def source_of(tx: Transaction, watch: Watch) -> Source:
    return extensions_of(tx).sources[watch.kind]
