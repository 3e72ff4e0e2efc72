"""Declares, grants and removes targets. Only the operator or the embedding program may."""

from functools import partial

import msgspec
from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.delivery.interfaces import extensions_of
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.jobs.ownership import Origin
from agentcron.core.jobs.spec import Spec, seal_payload
from agentcron.core.management.target_users import jobs_using as jobs_using
from agentcron.core.schedules.schedule import Once
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.declared import (
    TARGETS,
    DeclaredTarget,
    Role,
    check_name,
    default_settings,
    find_target,
    name_for_job,
    wake_once,
)
from agentcron.core.targets.recipes import Recipe, check_measurable, check_recipe
from agentcron.core.targets.spending import hold_on_target, refuse_if_held
from agentcron.core.watches.sources import HAS_CAP, check_unpaid
from agentcron.core.wire.urls import parse_url


def declare_target(engine: Engine, name: str, recipe: Recipe) -> tuple[DeclaredTarget, str | None]:
    """Create the target, or make it match. A webhook's signing secret is returned only once."""
    check_name(name)
    return _declare_and_refile(engine, name, recipe)


def declare_for_job(engine: Engine, key: str, recipe: Recipe, role: Role = "job") -> None:
    """Declare the target that the job with this key has to itself."""
    _declare_and_refile(engine, name_for_job(key, role), recipe)


def remove_for_job(engine: Engine, key: str, role: Role = "job") -> None:
    """Remove that target, if there is one and no job uses it any more."""
    tx, name = engine.begin(engine.clock.now_ms()), name_for_job(key, role)
    if find_target(tx, name) and next(iter(jobs_using(tx, name)), None) is None:
        remove_target(engine, name)


def _declare_and_refile(
    engine: Engine, name: str, recipe: Recipe
) -> tuple[DeclaredTarget, str | None]:
    check_recipe(recipe)
    before = engine.transact(lambda tx: find_target(tx, name))
    declared = engine.transact(partial(_declare, name=name, recipe=recipe))
    if before is None or before.kind != recipe.kind:
        _refile_jobs(engine, name)
    return declared


def check_users(tx: Transaction, name: str, recipe: Recipe) -> None:
    """Refuse a recipe under which the target's jobs would spend past a cap unnoticed."""
    current = find_target(tx, name)
    if current and current.open_recipe(tx).measures == recipe.measures and not recipe.caps:
        return
    for job in jobs_using(tx, name):
        shown = repr(job.key or job.id)
        if recipe.caps and job.watch and job.watch.target == name:
            raise invalid("name", f"The job {shown} watches it. {HAS_CAP}")
        try:
            if job.watch and job.watch.target == name:
                check_unpaid(job, recipe)
            if job.target.name == name and not job.origin:
                check_measurable(job.spec.caps, recipe)
        except Refusal as refusal:
            advice = f"The job {shown} has a cap, so take that off first. {refusal.message}"
            raise Refusal(refusal.code, advice, **refusal.details) from None


def named_target(tx: Transaction, name: str) -> DeclaredTarget:
    if target := find_target(tx, name):
        return target
    hint = near_miss(name, [target.name for target in tx.scan(TARGETS)])
    raise Refusal("not_found", f"No target is named {name[:100]!r}.{hint}")


def set_grant(tx: Transaction, name: str, member_id: str, *, granted: bool) -> DeclaredTarget:
    """Let a member's keys use the target, or stop them. Their jobs on it then fail, and say why."""
    target = named_target(tx, name)
    others = set(target.member_ids) - {member_id}
    target.member_ids = sorted(others | {member_id} if granted else others)
    tx.put(TARGETS, name, target)
    return target


def remove_target(engine: Engine, name: str) -> None:
    """Remove the target. The jobs that use it stay, and their runs fail until it is back."""
    engine.transact(lambda tx: tx.delete(TARGETS, named_target(tx, name).name))
    _refile_jobs(engine, name)


def start_test(tx: Transaction, name: str, prompt: str, payload_json: str) -> Job:
    """Have a worker wake the target once, now, with no retry."""
    target = named_target(tx, name)
    refuse_if_held(tx, hold_on_target(tx, target))
    usual = default_settings(target.kind)
    spec = Spec(
        name=f"test of {name}",
        schedule=Once(tx.now_ms),
        settings=replace(usual, retry_max_attempts=1, retry_away_sec=0, catchup_window_sec=0),
        payload=seal_payload(tx, payload_json, None),
        prompt=seal_text(tx, prompt),
    )
    return wake_once(tx, name, spec, Origin("test"), None)


def _declare(tx: Transaction, name: str, recipe: Recipe) -> tuple[DeclaredTarget, str | None]:
    current = find_target(tx, name)
    if current and current.open_recipe(tx) == recipe:
        return current, None
    check_users(tx, name, recipe)
    target = DeclaredTarget(
        name=name,
        kind=recipe.kind,
        recipe=tx.cipher.seal(msgspec.json.encode(recipe).decode()),
        member_ids=current.member_ids if current else [],
        caps=recipe.caps,
    )
    secret = None
    if recipe.kind == "webhook":
        url = parse_url(recipe.url)
        target.endpoint = Endpoint(tx.cipher.seal(recipe.url), url.host, url.origin, target.lane)
        target.secrets = current.secrets if current else []
        secret = None if target.secrets else issue_secret(tx, target.secrets).plain
    tx.put(TARGETS, name, target)
    return target, secret


def _refile_jobs(engine: Engine, name: str) -> None:
    """Move the target's jobs to its new lane. In the old one, no worker might ever claim them."""

    def refile(tx: Transaction, job_id: str) -> None:
        if job := tx.get(JOBS, job_id):
            extensions_of(tx).owner_of(tx, job)
            save_job(tx, job)

    for job in jobs_using(engine.begin(engine.clock.now_ms()), name):
        engine.transact(partial(refile, job_id=job.id))
