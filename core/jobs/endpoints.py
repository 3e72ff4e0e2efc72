"""An endpoint is a URL, stored encrypted, and the header that its receiver requires."""

import re
import unicodedata
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.ports.cipher import Cipher, Sealed
from agentcron.core.storage.table import Part
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.urls import Url

_AUTH_HEADER = re.compile(r"authorization|x-(?!cronjob-)[a-z0-9_-]+", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class OutgoingAuth:
    """A header that the receiver requires."""

    header: str
    value: str = field(repr=False)


class Endpoint(Part):
    url: Sealed
    host: str
    origin: str
    lane: str
    auth_header: str | None = None
    auth_value: Sealed | None = None

    def auth_headers(self, cipher: Cipher) -> dict[str, str]:
        if self.auth_header is None or self.auth_value is None:
            return {}
        return {self.auth_header: cipher.unseal(self.auth_value)}

    def is_same(self, other: "Endpoint", cipher: Cipher) -> bool:
        """Whether both have the same URL and header, once they are decrypted."""
        same_url = cipher.unseal(self.url) == cipher.unseal(other.url)
        return same_url and self.auth_headers(cipher) == other.auth_headers(cipher)


def new_endpoint(
    tx: Transaction, url: str, auth: OutgoingAuth | None, field: str = "webhook_url"
) -> Endpoint:
    try:
        target = tx.policy.guard.check_url(url)
    except Refusal as refusal:
        refusal.details["field"] = field
        raise
    endpoint = Endpoint(
        url=tx.cipher.seal(url.strip()),
        host=target.host.removesuffix("."),
        origin=target.origin,
        lane=lane_of(tx, target),
    )
    return with_auth(tx, endpoint, auth)


def lane_of(tx: Transaction, target: Url) -> str:
    return tx.deployment.fingerprint(f"{target.host.removesuffix('.')}:{target.port}")[:12]


def with_auth(tx: Transaction, endpoint: Endpoint, auth: OutgoingAuth | None) -> Endpoint:
    return replace(
        endpoint,
        auth_header=checked_auth_header(auth.header) if auth else None,
        auth_value=tx.cipher.seal(checked_auth_value(auth.value)) if auth else None,
    )


def checked_auth_header(header: str) -> str:
    header = header.strip()
    if not _AUTH_HEADER.fullmatch(header):
        raise invalid(
            "outgoing_auth.header",
            "outgoing_auth.header must be Authorization or a name such as X-Api-Key: X- and then "
            "letters, digits and hyphens. X-Cronjob-… is reserved.",
        )
    return "Authorization" if header.lower() == "authorization" else header


def checked_auth_value(value: str) -> str:
    if not value.strip() or any(unicodedata.category(char) == "Cc" for char in value):
        raise invalid(
            "outgoing_auth.value",
            "outgoing_auth.value must not be blank, or hold a line break or other control "
            "character. Check for a newline at its end.",
        )
    return value.strip(" ")
