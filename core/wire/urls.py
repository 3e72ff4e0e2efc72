"""The one URL parser. Transports take its parts, so no second parser can find another host."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple
from urllib.parse import quote

import idna

from agentcron.core.base.errors import Refusal

MAX_URL_CHARS = 2048
_MAX_HOST_CHARS = 253
_DEFAULT_PORTS = {"http": 80, "https": 443}

_URL = re.compile(r"(?ai:(https?))://([^/?#]*)([^#]*)")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:\[\]]*)(?::([^:]*))?")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_PLAIN_PATH = re.compile(r"/[A-Za-z0-9/?&=_.-]*")
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Url(NamedTuple):
    scheme: str
    host: str
    """Lower-case ASCII. An IPv6 address has no brackets."""
    port: int
    path: str
    """With the query, ready for the request line. It may hold a secret."""

    @property
    def authority(self) -> str:
        """The value of the Host header."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def is_address(self) -> bool:
        """Whether the host is an IP address, and so needs no lookup."""
        return ":" in self.host or self.host.rpartition(".")[2].isdigit()

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def url_refused(reason: str, message: str) -> Refusal:
    return Refusal("webhook_url_refused", message, field="webhook_url", reason=reason)


def parse_url(url: str) -> Url:
    """Split a webhook URL. A refusal quotes none of it, since any part may hold a secret."""
    url = url.strip()
    if len(url) > MAX_URL_CHARS:
        raise url_refused("too_long", f"Shorten the URL to {MAX_URL_CHARS} characters or fewer.")
    if _UNPRINTABLE.search(url):
        raise url_refused(
            "invalid_character", "Remove the line break, tab or other control character in the URL."
        )
    if "\\" in url:
        raise url_refused(
            "invalid_character", "The URL has a backslash. Write / in its place, or %5C to keep it."
        )
    parts = _URL.match(url)
    if not parts:
        raise url_refused("invalid_scheme", "Start the URL with https://.")
    scheme, authority, path = parts.groups()
    return Url(*_origin(scheme.lower(), authority), _request_path(path))


@lru_cache(maxsize=4096)
def _origin(scheme: str, authority: str) -> tuple[str, str, int]:
    if "@" in authority:
        raise url_refused(
            "userinfo", "Take the user name and password out of the URL, and use outgoing_auth."
        )
    host_and_port = _HOST_AND_PORT.fullmatch(authority)
    if not host_and_port:
        raise url_refused(
            "invalid_host",
            "Write the host as name or name:port, with an IPv6 address in square brackets.",
        )
    host, port = host_and_port.groups()
    return (
        scheme,
        _ipv6_host(host[1:-1]) if host.startswith("[") else _name_or_ipv4_host(host),
        _port(port) if port else _DEFAULT_PORTS[scheme],
    )


def _ipv6_host(text: str) -> str:
    if "%" in text:
        raise url_refused("invalid_host", "Remove the zone id (from % on) of the IPv6 address.")
    try:
        return str(IPv6Address(text))
    except ValueError:
        raise url_refused(
            "invalid_host", "Only a valid IPv6 address may stand in the URL's square brackets."
        ) from None


def _name_or_ipv4_host(text: str) -> str:
    host = _to_ascii(text)
    name = host.removesuffix(".")
    labels = name.split(".")
    if len(name) > _MAX_HOST_CHARS or not all(map(_LABEL.fullmatch, labels)):
        raise url_refused(
            "invalid_host",
            "Follow :// with a host name such as example.com: letters, digits, - and _, "
            f"1 to 63 between dots and at most {_MAX_HOST_CHARS} in all.",
        )
    # Resolvers read 0x7f.1, 0177.0.0.1 and 2130706433 as addresses, and not all alike.
    if _NUMBER.fullmatch(labels[-1]):
        try:
            IPv4Address(host)
        except ValueError:
            raise url_refused(
                "invalid_host",
                "Write an IPv4 address as four decimal numbers from 0 to 255, "
                "with no leading zeros.",
            ) from None
    return host


def _to_ascii(host: str) -> str:
    if host.isascii():
        return host.lower()
    try:
        # Label by label, because IDNA refuses the underscores that an ASCII label may have.
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
        return ".".join(each if each.isascii() else idna.alabel(each).decode() for each in labels)
    except UnicodeError:
        raise url_refused(
            "invalid_host", "The host has a character that no domain name can hold. Retype it."
        ) from None


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= 65_535):
        raise url_refused("invalid_port", "Give the URL's port as a number from 1 to 65535.")
    return int(text)


def _request_path(text: str) -> str:
    if _PLAIN_PATH.fullmatch(text):
        return text
    path = quote(_BARE_PERCENT.sub("%25", text), safe="%/?:@!$&'()*+,;=")
    return path if path.startswith("/") else f"/{path}"
