"""Signing secrets and management tokens. One of each is active, and one more may be retiring."""

from typing import NamedTuple

import msgspec

from agentcron.core.base.identifiers import digest, is_token, new_token
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part
from agentcron.core.storage.transaction import Transaction

SECRET_GRACE_SEC = range(86_400 + 1)
DEFAULT_SECRET_GRACE_SEC = 86_400
TOKEN_GRACE_SEC = range(3600 + 1)
DEFAULT_TOKEN_GRACE_SEC = 0

_SHOWN_CHARACTERS = 6
_ULID_LENGTH = 26


class Credential(Part):
    stored: str
    """A secret sealed, or a token's digest."""
    prefix: str
    created_at_ms: int
    expires_at_ms: int | None = None


class Access(Part):
    """Who may manage a job, and how far its registration has come."""

    tokens: list[Credential] = msgspec.field(default_factory=list)
    member_id: str | None = None
    """The member whose API keys own it."""
    setup_token_digest: str | None = None
    claim_by_ms: int | None = None
    """Set between verification and the issue of credentials."""
    exempt_from_limits: bool = False


class Issued(NamedTuple):
    plain: str
    current: Credential
    previous: Credential | None


def issue_secret(tx: Transaction, secrets: list[Credential], grace_sec: int = 0) -> Issued:
    secret = new_token("acs", tx.random)
    return _rotate(secrets, secret, tx.cipher.seal(secret), tx.now_ms, grace_sec)


def issue_token(
    tx: Transaction, job_id: str, tokens: list[Credential], grace_sec: int = 0
) -> Issued:
    token = new_token("act_mt", tx.random) + job_id.removeprefix("job_")
    return _rotate(tokens, token, digest(token), tx.now_ms, grace_sec)


def job_id_in(management_token: str) -> str:
    """The id of the job that a token is for. A token ends with it, and so finds its job."""
    return f"job_{management_token[-_ULID_LENGTH:]}"


def live(credentials: list[Credential], now_ms: int) -> list[Credential]:
    """The credentials that have not expired, newest first."""
    return [c for c in credentials if c.expires_at_ms is None or c.expires_at_ms > now_ms]


def signing_secrets(tx: Transaction, secrets: list[Credential]) -> list[str]:
    return [tx.cipher.unseal(Sealed(secret.stored)) for secret in live(secrets, tx.now_ms)]


def admits(tokens: list[Credential], presented: str, now_ms: int) -> bool:
    return any(is_token(presented, token.stored) for token in live(tokens, now_ms))


def _rotate(
    credentials: list[Credential], plain: str, stored: str, now_ms: int, grace_sec: int
) -> Issued:
    prefix = plain[: plain.rindex("_") + 1 + _SHOWN_CHARACTERS]
    current = Credential(stored=stored, prefix=prefix, created_at_ms=now_ms)
    previous = credentials[0] if credentials else None
    credentials[:] = [current]
    if previous:
        previous.expires_at_ms = now_ms + grace_sec * SECOND_MS
        if grace_sec:
            credentials.append(previous)
    return Issued(plain, current, previous)
