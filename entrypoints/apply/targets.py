"""The targets of a file. They are written to the store itself, since no route declares one."""

from dataclasses import dataclass, field
from functools import partial

from agentcron.core.access.authority import Member, authenticate
from agentcron.core.access.names import find_member
from agentcron.core.base.errors import Refusal
from agentcron.core.management.declaring_targets import declare_target, set_grant
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import find_target
from agentcron.core.targets.recipes import Recipe
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import DirectStep, Step


@dataclass(frozen=True)
class FileTarget:
    name: str
    recipe: Recipe = field(repr=False)
    members: list[str]
    """Those whom it is granted to, by name or id."""


@dataclass(frozen=True)
class TargetPlan:
    steps: list[DirectStep] = field(default_factory=list)
    unready: frozenset[str] = frozenset()
    """Those against which no job can be checked yet: new, newly granted or of a new kind."""


def plan_targets(
    engine: Engine, targets: list[FileTarget], api_key: str | None, secrets: SecretsFile
) -> TargetPlan:
    """The steps that make the store match. Each target is also granted to the key's member."""
    tx = engine.begin(engine.clock.now_ms())
    own = _member_of(tx, api_key) if api_key else []
    steps, unready = [], set()
    for wanted in targets:
        with about(subject := f"target {wanted.name!r}"):
            members = {
                it.id: it.name for it in [*own, *(find_member(tx, m) for m in wanted.members)]
            }
        found = find_target(tx, wanted.name)
        new_ids = sorted(members.keys() - set(found.member_ids if found else ()))
        changes = ["definition"] if found and found.open_recipe(tx) != wanted.recipe else []
        changes += [f"grant to {members[member_id]}" for member_id in new_ids]
        step = Step(
            "create" if found is None else "change" if changes else "keep",
            subject,
            ", ".join(changes),
            writes_secret=wanted.recipe.kind == "webhook" and not (found and found.secrets),
        )
        steps.append(DirectStep(step, partial(_write, engine, wanted, new_ids, secrets)))
        if found is None or new_ids or found.kind != wanted.recipe.kind:
            unready.add(wanted.name)
    return TargetPlan(steps, frozenset(unready))


def _member_of(tx: Transaction, api_key: str) -> list[Member]:
    try:
        holder = authenticate(tx, api_key.strip()).holder
    except Refusal:
        raise CannotApply(
            "[[targets]] are written to the store, and the one here does not know the key in "
            "AGENTCRON_API_KEY. Run this on the service's machine, with its AGENTCRON_STORE."
        ) from None
    return [holder] if isinstance(holder, Member) else []


def _write(engine: Engine, wanted: FileTarget, member_ids: list[str], secrets: SecretsFile) -> None:
    _, secret = declare_target(engine, wanted.name, wanted.recipe)
    if secret:
        secrets.keep(f"target:{wanted.name}", wanted.name, secret)
    for member_id in member_ids:
        engine.transact(partial(set_grant, name=wanted.name, member_id=member_id, granted=True))
