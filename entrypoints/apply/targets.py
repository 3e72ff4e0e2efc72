"""The targets of a file. They are written to the store itself, since no route declares one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec

from agentcron.core.access.authority import OPERATOR_ID, Member, authenticate
from agentcron.core.access.names import find_member
from agentcron.core.base.errors import Refusal
from agentcron.core.management.declaring_targets import (
    check_users,
    declare_for_job,
    declare_target,
    set_grant,
)
from agentcron.core.storage.engine import Engine
from agentcron.core.targets.declared import find_target, name_for_job
from agentcron.core.targets.recipes import Recipe
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import MADE_ELSEWHERE, DirectStep, Step


class OpenStore(NamedTuple):
    engine: Engine
    grantees: list[Member]
    """The key's member, unless that is the operator, who needs no grant."""


Store = Callable[[], OpenStore]
"""It raises `CannotApply` away from the service's machine."""


@dataclass(frozen=True)
class FileTarget:
    name: str
    recipe: Recipe = field(repr=False)
    members: list[str]
    """Those whom it is granted to, by name or id."""


class TargetPlan(NamedTuple):
    steps: list[DirectStep]
    unready: set[str]
    """Those against which no job can be checked yet: new, newly granted or of a new kind."""


def open_store(engine: Engine, api_key: str) -> OpenStore:
    try:
        holder = engine.transact(lambda tx: authenticate(tx, api_key)).holder
    except Refusal:
        raise CannotApply(
            "Targets and commands are written to the store, and the one here does not know the key "
            "in AGENTCRON_API_KEY. Run this on the service's machine, with its AGENTCRON_STORE."
        ) from None
    return OpenStore(
        engine, [holder] if isinstance(holder, Member) and holder.id != OPERATOR_ID else []
    )


def plan_targets(
    store: Store,
    targets: list[FileTarget],
    secrets: SecretsFile,
    is_foreign: Callable[[str, str], bool],
) -> TargetPlan:
    """The steps that make the store match. Each target is also granted to the key's member."""
    plan = TargetPlan([], set())
    for wanted in targets:
        engine, own = store()
        tx = engine.begin(engine.clock.now_ms())
        with about(subject := f"target {wanted.name!r}"):
            members = {
                it.id: it.name for it in [*own, *(find_member(tx, m) for m in wanted.members)]
            }
            check_users(tx, wanted.name, wanted.recipe)
        found = find_target(tx, wanted.name)
        new_ids = sorted(members.keys() - set(found.member_ids if found else ()))
        changes = ["definition"] if found and found.open_recipe(tx) != wanted.recipe else []
        changes += [f"grant to {members[member_id]}" for member_id in new_ids]
        writes_secret = wanted.recipe.kind == "webhook" and not (found and found.secrets)
        changes += [f"its signing secret goes to {secrets.path}"] if writes_secret else []
        step = Step(
            "create" if found is None else "change" if changes else "keep",
            subject,
            ", ".join(changes),
            forecast=[MADE_ELSEWHERE] if is_foreign("target", wanted.name) else [],
            writes_secret=writes_secret,
        )
        plan.steps.append(DirectStep(step, partial(_write, engine, wanted, new_ids, secrets)))
        measures_more = found and wanted.recipe.measures - found.open_recipe(tx).measures
        if found is None or new_ids or found.kind != wanted.recipe.kind or measures_more:
            plan.unready.add(wanted.name)
    return plan


def command_is(store: OpenStore, key: str, recipe: Recipe) -> bool:
    """Whether the job with this key has this command to itself, and may use it."""
    tx = store.engine.begin(store.engine.clock.now_ms())
    found = find_target(tx, name_for_job(key))
    if found is None or found.open_recipe(tx) != recipe:
        return False
    return all(found.is_granted_to(member.id) for member in store.grantees)


def write_command(store: OpenStore, key: str, recipe: Recipe) -> None:
    declare_for_job(store.engine, key, recipe)
    _grant(store.engine, name_for_job(key), (member.id for member in store.grantees))


def target_fingerprint(engine: Engine, name: str) -> str | None:
    tx = engine.begin(engine.clock.now_ms())
    found = find_target(tx, name)
    if found is None:
        return None
    return tx.deployment.fingerprint(msgspec.json.encode(found.open_recipe(tx)).decode())


def secret_key(name: str) -> str:
    """Where the secrets file has a webhook target's secret."""
    return f"target:{name}"


def _write(engine: Engine, wanted: FileTarget, member_ids: list[str], secrets: SecretsFile) -> None:
    _, secret = declare_target(engine, wanted.name, wanted.recipe)
    if secret:
        secrets.keep(secret_key(wanted.name), wanted.name, secret)
    _grant(engine, wanted.name, member_ids)


def _grant(engine: Engine, name: str, member_ids: Iterable[str]) -> None:
    for member_id in member_ids:
        engine.transact(partial(set_grant, name=name, member_id=member_id, granted=True))
