"""Issuing and revoking API keys. A key is shown once, and only its digest is kept."""

from collections.abc import Collection
from typing import NamedTuple, get_args

from agentcron.core.access.administration import require_membership
from agentcron.core.access.authority import (
    API_KEYS,
    KEY_KIND,
    ApiKey,
    Member,
    Organization,
    Scope,
    Service,
)
from agentcron.core.base.errors import Refusal, invalid, invalid_state, near_miss
from agentcron.core.base.identifiers import digest, is_uuid, new_token, new_uuid
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_SCOPES: tuple[Scope, ...] = ("agents:read", "agents:manage")
"""Spelt out, so that any other scope has to be asked for."""

_PREFIX_LENGTH = len(f"{KEY_KIND}_") + 8


class KeyDigest(Stored):
    """Points from a key's id to its digest, so that it can be changed without knowing it."""

    digest: str


KEY_DIGESTS = Table("api-key-digests", KeyDigest)


class IssuedKey(NamedTuple):
    plain: str
    key: ApiKey


def issue_key(
    tx: Transaction,
    holder: Member | Service,
    organization: Organization | None = None,
    scopes: Collection[str] = DEFAULT_SCOPES,
) -> IssuedKey:
    """Make a new key.

    A member's key is personal unless it has an organization. A service's has the service's.
    """
    for party in (holder, organization):
        if party and not party.active:
            raise invalid_state(f"{party.name!r} is revoked. Restore it before making a key.")
    plain = new_token(KEY_KIND, tx.random)
    key = ApiKey(new_uuid(tx.random), plain[:_PREFIX_LENGTH], _checked(scopes), tx.now_ms)
    if isinstance(holder, Service):
        key.service_id, key.organization_id = holder.id, holder.organization_id
    else:
        key.member_id = holder.id
        if organization:
            require_membership(holder, organization.id)
            key.organization_id = organization.id
    tx.put(API_KEYS, digest(plain), key)
    tx.put(KEY_DIGESTS, key.id, KeyDigest(digest(plain)))
    return IssuedKey(plain, key)


def revoke_key(tx: Transaction, reference: str) -> ApiKey:
    """Revoke a key for good. One that may have leaked is replaced, not restored."""
    key_digest, key = _find(tx, reference)
    key.active = False
    tx.put(API_KEYS, key_digest, key)
    return key


def set_scopes(tx: Transaction, reference: str, scopes: Collection[str]) -> ApiKey:
    key_digest, key = _find(tx, reference)
    key.scopes = _checked(scopes)
    tx.put(API_KEYS, key_digest, key)
    return key


def _find(tx: Transaction, reference: str) -> tuple[str, ApiKey]:
    """Find a key by its id, its prefix or itself. No refusal quotes what may be a key."""
    reference = reference.strip().lower()
    if len(reference) == _PREFIX_LENGTH:
        ids = [key.id for key in tx.scan(API_KEYS) if key.prefix == reference]
        if len(ids) > 1:
            raise invalid("key", f"More than one key has that prefix. Give {' or '.join(ids)}.")
        reference = ids[0] if ids else reference
    entry = tx.get(KEY_DIGESTS, reference) if is_uuid(reference) else None
    key_digest = entry.digest if entry else digest(reference if reference.isascii() else "")
    if key := tx.get(API_KEYS, key_digest):
        return key_digest, key
    raise Refusal(
        "not_found", "No key has that id, prefix or value. See `agentcron admin key list`."
    )


def _checked(scopes: Collection[str]) -> list[Scope]:
    advice = f"The scopes are {', '.join(SCOPES)}."
    if not scopes:
        raise invalid("scope", f"A key needs a scope. {advice}")
    for scope in scopes:
        if scope not in SCOPES:
            raise invalid("scope", f"{scope!r} is no scope. {advice}{near_miss(scope, SCOPES)}")
    return [scope for scope in SCOPES if scope in scopes]
