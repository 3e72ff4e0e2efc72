"""Targets that the operator has declared by name. Any number of jobs use one, with no challenge."""

import re
from typing import Literal, get_args

import msgspec

from agentcron.core.access.authority import OPERATOR_ID
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.base.identifiers import digest, new_id
from agentcron.core.delivery.standalone import Standalone
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.caps import Caps
from agentcron.core.jobs.credentials import Access, Credential
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.jobs.ownership import Origin
from agentcron.core.jobs.results import RESULTS, find_result
from agentcron.core.jobs.settings import (
    DEFAULTS,
    NOTIFY_DEFAULTS,
    PAID_DEFAULTS,
    DeliverySettings,
    with_new_defaults,
)
from agentcron.core.jobs.spec import Spec
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.recipes import Kind, Recipe

COMMAND_LANE = "command:"
"""All commands share one lane, whose slots bound how many run at once."""
REMOVED = "target_removed"
NOT_GRANTED = "target_not_granted"
RESULT_EXPIRED = "result_expired"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_OF_ONE_JOB = re.compile("^(job|watch):")

Role = Literal["job", "watch"]
"""What a target that one job has to itself is for: to be woken, or to be watched."""
ROLES: tuple[Role, ...] = get_args(Role)


class DeclaredTarget(Stored, kw_only=True):
    name: str
    kind: Kind
    recipe: Sealed
    member_ids: list[str] = msgspec.field(default_factory=list)
    """Those whose keys may use it."""
    endpoint: Endpoint | None = None
    secrets: list[Credential] = msgspec.field(default_factory=list)
    """A webhook's, which sign the triggers of all its jobs."""
    caps: Caps | None = None
    """Its recipe's, where they can be read without unsealing it."""

    @property
    def lane(self) -> str:
        return COMMAND_LANE if self.kind == "command" else f"{self.kind}:{self.name}"

    def is_granted_to(self, member_id: str | None) -> bool:
        """The operator may use any, and so may the embedding program, for which None stands."""
        return member_id in (None, OPERATOR_ID, *self.member_ids)

    def open_recipe(self, tx: Transaction) -> Recipe:
        return msgspec.json.decode(tx.cipher.unseal(self.recipe), type=Recipe)


TARGETS = Table("targets", DeclaredTarget)


def default_settings(kind: str) -> DeliverySettings:
    """The settings of a job that says nothing. A repeated command or request costs money."""
    if kind in ("command", "request"):
        return PAID_DEFAULTS
    return NOTIFY_DEFAULTS if kind == "notify" else DEFAULTS


def check_name(name: str) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise invalid("name", "A target's name is up to 100 letters, digits and _ . - characters.")


def name_for_job(key: str, role: Role = "job") -> str:
    """The name of a target that is declared for one job alone. No other can have such a name."""
    is_plain = _NAME.fullmatch(key) and len(key) <= 80
    return f"{role}:{key if is_plain else digest(ascii(key))[:16]}"


def find_target(tx: Transaction, name: str) -> DeclaredTarget | None:
    return tx.get(TARGETS, name) if _NAME.fullmatch(_OF_ONE_JOB.sub("", name)) else None


def usable_targets(tx: Transaction, member_id: str | None) -> list[DeclaredTarget]:
    return [target for target in tx.scan(TARGETS) if target.is_granted_to(member_id)]


def shared_targets(tx: Transaction, member_id: str | None) -> list[DeclaredTarget]:
    """The usable ones, but for those that one job has to itself."""
    return [it for it in usable_targets(tx, member_id) if not _OF_ONE_JOB.match(it.name)]


def usable_target(tx: Transaction, name: str, member_id: str | None, field: str) -> DeclaredTarget:
    """The target of this name. One that is not granted is refused as if it did not exist."""
    target = find_target(tx, name)
    if target and target.is_granted_to(member_id):
        return target
    hint = near_miss(name, [target.name for target in usable_targets(tx, member_id)])
    advice = "The operator adds one with `agentcron target add`, and grants it to a member."
    raise Refusal(
        "invalid_request", f"There is no target {name[:100]!r} to use.{hint} {advice}", field=field
    )


def recipe_of(tx: Transaction, job: Job) -> Recipe | None:
    target = find_target(tx, job.target.name or "")
    return target.open_recipe(tx) if target else None


def wake_once(tx: Transaction, name: str, spec: Spec, origin: Origin, member_id: str | None) -> Job:
    """Start a one-time job on the target. It is in no list, and is kept as long as its run is."""
    job = Job(
        id=new_id("job", tx.now_ms, tx.random),
        status="active",
        created_at_ms=tx.now_ms,
        updated_at_ms=tx.now_ms,
        spec=spec,
        target=Destination(name=name),
        access=Access(member_id=member_id),
        origin=origin,
    )
    DeclaredOwner(tx, job)  # It notes the target's kind and lane.
    lifecycle.arm(tx, job)
    save_job(tx, job)
    return job


class DeclaredOwner(Standalone):
    """The `Owner` of a job with a declared target, which it reads afresh for every send."""

    def __init__(self, tx: Transaction, job: Job) -> None:
        super().__init__(tx, job)
        name = job.target.name or ""
        found = find_target(tx, name)
        if found is None or not found.is_granted_to(job.access.member_id):
            self.target, job.progress.lane = (
                Destination(NOT_GRANTED if found else REMOVED, name),
                "",
            )
            return
        self.target = Destination(found.kind, name, found.endpoint, secrets=found.secrets)
        if job.target.kind != found.kind:  # A webhook's retries would pay an agent five times.
            old, new = default_settings(job.target.kind), default_settings(found.kind)
            job.spec.settings = with_new_defaults(job.spec.settings, old, new)
        # Noted on the job, so that it can be shown and claimed without its target.
        job.target.kind, job.progress.lane = found.kind, found.lane
        origin = job.origin
        if (
            origin
            and origin.purpose == "then"
            and not tx.get(RESULTS, origin.run_id, origin.job_id)
        ):
            self.target = Destination(RESULT_EXPIRED, name)

    def prompt(self) -> str:
        origin = self._job.origin
        if origin is None or origin.purpose != "then":
            return super().prompt()
        result = find_result(self._tx, origin.job_id, origin.run_id)
        return result.text if result else ""
