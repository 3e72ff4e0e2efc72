"""Refuses request headers that are not safe to send, alike for both HTTP transports."""

import re
from collections.abc import Mapping
from functools import lru_cache

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_FRAMING_NAMES = frozenset({"host", "content-length", "transfer-encoding"})


def check_headers(headers: Mapping[str, str]) -> None:
    """Raises ValueError for a header that would change where the message or a line of it ends."""
    values = "".join(headers.values())
    if "\r" in values or "\n" in values or "\0" in values or not _are_safe(tuple(headers)):
        raise ValueError("unsafe header")


@lru_cache(maxsize=256)
def _are_safe(names: tuple[str, ...]) -> bool:
    return all(_NAME.fullmatch(name) and name.lower() not in _FRAMING_NAMES for name in names)
