"""An outbound HTTP proxy. It is asked for a tunnel to a vetted address, and never for a name."""

import logging
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from urllib.parse import unquote_to_bytes

from agentcron.core.base.errors import Refusal
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.urls import Url, parse_url

log = logging.getLogger(__name__)

_LONGEST_SHARE_SEC = 10
_PARTS = re.compile(r"(?i:http://)?(?!\w+://)(?:(.*)@)?([^/?#]+:[0-9]+)/?")


@dataclass(frozen=True)
class Proxy:
    url: Url
    credentials: bytes | None = field(default=None, repr=False)
    """The user name, a colon and the password."""
    networks: Sequence[IPv4Network | IPv6Network] = ()
    """Private networks that lie beyond it, as every public address does."""

    @property
    def header_lines(self) -> list[bytes]:
        if self.credentials is None:
            return []
        return [b"Proxy-Authorization: Basic " + b64encode(self.credentials)]

    def direct(self, addresses: Sequence[str]) -> list[str]:
        """Those of a host's addresses that are on this side. With none, it takes the proxy."""
        beyond = AddressGuard(self.networks)
        return [address for address in addresses if not beyond.allows(address, "https")]


def parse_proxy(text: str) -> Proxy:
    """Raises ValueError, which quotes none of the text, since it may hold a password."""
    problem = ValueError(
        "must be an HTTP proxy with its port, as in http://proxy.example.com:3128 or "
        "http://user:password@10.0.0.1:3128. An https:// or SOCKS proxy cannot be used."
    )
    if not (parts := _PARTS.fullmatch(text)):
        raise problem
    userinfo, authority = parts.groups()
    try:
        url = parse_url(f"http://{authority}")
    except Refusal:
        raise problem from None
    if not userinfo:
        return Proxy(url)
    return Proxy(url, unquote_to_bytes(userinfo if ":" in userinfo else f"{userinfo}:"))


def tunnel_share_ms(remaining_sec: float) -> int:
    """How long the proxy may take over one of a host's addresses, while others are untried."""
    return max(1, round(min(remaining_sec / 2, _LONGEST_SHARE_SEC) * 1000))


def log_refusal(status: int) -> None:
    """A run shows only `connection_error`, so this is where an operator finds a 403 or 407."""
    log.warning("proxy refused", extra={"fields": {"status": status}})
