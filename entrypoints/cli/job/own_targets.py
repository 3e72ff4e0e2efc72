"""The targets that a job has to itself: its command, and a file or an address that it watches."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import click

from agentcron.adapters.transport.resolver import system_resolver
from agentcron.core.access.authority import authenticate
from agentcron.core.management import declaring_targets as targets
from agentcron.core.targets.declared import ROLES, Role, find_target, name_for_job
from agentcron.core.targets.recipes import Recipe, check_recipe, check_url
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import parse_url
from agentcron.entrypoints.cli.service import OutOfReach, Service
from agentcron.entrypoints.client.errors import NotFound
from agentcron.entrypoints.config.target_recipes import build_recipe

T = TypeVar("T")


def watch_of(service: Service, key: str, what: str) -> tuple[dict[str, str], Recipe | None]:
    """The `watch` field for a URL, a target's name or a path, and any target that it needs."""
    what, own = what.strip(), {"target": name_for_job(key, "watch")}
    if re.match("https?://", what, re.IGNORECASE):
        check_url(what, "watch")
        if (service.location.store == "none" and service.location.url) or _is_public(what):
            return {"url": what}, None
        recipe = build_recipe(os.environ, url=what, method="GET")
    elif _is_target(service, what):
        return {"target": what}, None
    elif os.path.lexists(os.path.expanduser(what)):  # noqa: PTH111
        recipe = build_recipe(os.environ, path=what)
    else:
        raise click.UsageError(
            f"--watch takes a URL that starts with https://, a target, a file or a folder. "
            f"{what.partition('?')[0]!r} is none of those."
        )
    check_recipe(recipe)
    return own, recipe


def write_job(
    service: Service,
    key: str,
    recipes: Mapping[Role, Recipe],
    write: Callable[[], T],
    rehearse: Callable[[], object] = lambda: None,
) -> T:
    """Declare the job's own targets, write the job, and remove those that it no longer has.

    A target that the job has already is replaced only if `rehearse` is not refused.
    """
    had = own_roles(_job(service, key))
    try:
        for role in recipes.keys() - had:
            _declare(service, key, role, recipes[role])
        if replaced := [role for role in had if _differs(service, key, role, recipes.get(role))]:
            rehearse()
        for role in replaced:
            if role == "watch":  # What it saw of one source says nothing of another.
                service.owner.job(_job(service, key)["job_id"]).edit(watch=None)
            _declare(service, key, role, recipes[role])
        return write()
    finally:
        if had or recipes:
            remove(service, key, {*had, *recipes} - own_roles(_job(service, key)))


def own_roles(job: Mapping[str, Any]) -> set[Role]:
    names = job.get("target"), job.get("watch", {}).get("target")
    return {role for role in ROLES if name_for_job(job.get("key", ""), role) in names}


def remove(service: Service, key: str, roles: set[Role]) -> None:
    with suppress(OutOfReach):  # From another machine they stay, unused.
        for role in roles:
            targets.remove_for_job(service.engine, key, role)


def _job(service: Service, key: str) -> Mapping[str, Any]:
    with suppress(NotFound):
        return service.owner.job_by_key(key)
    return {}


def _differs(service: Service, key: str, role: Role, recipe: Recipe | None) -> bool:
    if recipe is None:
        return False
    name = name_for_job(key, role)
    stored = service.engine.transact(
        lambda tx: (it := find_target(tx, name)) and it.open_recipe(tx)
    )
    if stored and role == "watch":  # Whichever shell it was added from.
        return (stored.argv, stored.request) != (recipe.argv, recipe.request)
    return stored != recipe


def _declare(service: Service, key: str, role: Role, recipe: Recipe) -> None:
    engine, name = service.engine, name_for_job(key, role)
    targets.declare_for_job(engine, key, recipe, role)
    member_id = engine.transact(lambda tx: authenticate(tx, service.api_key).holder.id)
    engine.transact(lambda tx: targets.set_grant(tx, name, member_id, granted=True))


def _is_target(service: Service, name: str) -> bool:
    with suppress(OutOfReach):
        return "/" not in name and any(it["name"] == name for it in service.owner.targets())
    return False


def _is_public(text: str) -> bool:
    url, guard = parse_url(text), AddressGuard([])
    with suppress(OSError):  # A name that is not found is for the first check to report.
        addresses = [url.host] if url.is_address else system_resolver(url.host)
        return all(guard.allows(address, url.scheme) for address in addresses)
    return url.scheme == "https"
