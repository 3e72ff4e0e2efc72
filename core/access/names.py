"""How the operator names things: by id, or by a name that only one of them has."""

import unicodedata
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

from agentcron.core.access.authority import (
    MEMBERS,
    ORGANIZATIONS,
    SERVICES,
    TEAMS,
    Member,
    Organization,
    Service,
    Team,
)
from agentcron.core.base.errors import Refusal, invalid, near_miss
from agentcron.core.base.identifiers import is_uuid
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

MAX_NAME_LENGTH = 100
_IDS_OFFERED = 5

Entity = TypeVar("Entity", Organization, Team, Member, Service)
_Found = TypeVar("_Found", bound=Stored)


class NameClaim(Stored):
    """Reserves a name, so that two racing creations of it make one record."""

    id: str


NAME_CLAIMS = Table("name-claims", NameClaim)


def find_organization(tx: Transaction, name_or_id: str) -> Organization:
    return find_named(tx, ORGANIZATIONS, "organization", name_or_id, lambda _: True)


def find_member(tx: Transaction, name_or_id: str) -> Member:
    return find_named(tx, MEMBERS, "member", name_or_id, lambda _: True)


def find_team(tx: Transaction, name_or_id: str, organization_id: str | None) -> Team:
    def is_in_scope(team: Team) -> bool:
        return organization_id in (None, team.organization_id)

    return find_named(tx, TEAMS, kind_in("Team", organization_id), name_or_id, is_in_scope)


def find_service(tx: Transaction, name_or_id: str, organization_id: str | None) -> Service:
    def is_in_scope(service: Service) -> bool:
        return organization_id in (None, service.organization_id)

    return find_named(tx, SERVICES, kind_in("service", organization_id), name_or_id, is_in_scope)


def ensure(tx: Transaction, table: Table[Entity], new: Entity, organization_id: str = "") -> Entity:
    """Stores `new`, unless one of its name exists. That one is returned as it is, even revoked."""
    new.name = _checked_name(new.name)
    scope = table.partition(organization_id)
    claim = tx.get(NAME_CLAIMS, new.name.casefold(), scope)
    if claim and (existing := tx.get(table, claim.id)):
        return existing
    tx.put(NAME_CLAIMS, new.name.casefold(), NameClaim(new.id), scope)
    tx.put(table, new.id, new)
    return new


def find_named(
    tx: Transaction,
    table: Table[_Found],
    kind: str,
    name_or_id: str,
    is_in_scope: Callable[[_Found], bool],
    id_and_name: Callable[[_Found], tuple[str, str]] = attrgetter("id", "name"),
) -> _Found:
    """The one record in scope with that id or name. `kind` is what a refusal calls it."""
    wanted = _tidied(name_or_id)
    found = tx.get(table, wanted.lower()) if is_uuid(wanted) else None
    if found is None:
        names = dict(id_and_name(item) for item in tx.scan(table) if is_in_scope(item))
        found = tx.get(table, _only_id(names, kind, wanted))
    if found is None or not is_in_scope(found):
        raise _no_such(kind, wanted, [])
    return found


def _only_id(names_by_id: dict[str, str], kind: str, wanted: str) -> str:
    alike = [id_ for id_, name in names_by_id.items() if name.casefold() == wanted.casefold()]
    ids = [id_ for id_ in alike if names_by_id[id_] == wanted] or alike
    if not ids:
        raise _no_such(kind, wanted, names_by_id.values())
    if len(ids) > 1:
        raise invalid(
            "name",
            f"More than one {kind} is named {wanted!r}. Give its id, such as "
            f"{' or '.join(ids[:_IDS_OFFERED])}.",
        )
    return ids[0]


def _no_such(kind: str, wanted: str, names: Iterable[str]) -> Refusal:
    return Refusal(
        "not_found", f"No {kind} has the name or id {wanted!r}.{near_miss(wanted, names)}"
    )


def kind_in(noun: str, organization_id: str | None) -> str:
    return f"{noun} of that organization" if organization_id else noun


def _tidied(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _checked_name(name: str) -> str:
    name = _tidied(name)
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or is_uuid(name):
        raise invalid(
            "name", f"A name must be 1 to {MAX_NAME_LENGTH} printable characters, and not a UUID."
        )
    return name
