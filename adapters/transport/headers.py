"""Which headers may be sent."""

import re
from collections.abc import Mapping
from functools import lru_cache

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_FRAMING_NAMES = frozenset({"host", "content-length", "transfer-encoding"})


def header_lines(headers: Mapping[str, str]) -> list[bytes]:
    """Raises ValueError for a header that would change where the message or a line of it ends."""
    values = "".join(headers.values())
    if "\r" in values or "\n" in values or "\0" in values or not _are_safe(tuple(headers)):
        raise ValueError("unsafe header")
    return [f"{name}: {value}".encode() for name, value in headers.items()]


@lru_cache(maxsize=256)
def _are_safe(names: tuple[str, ...]) -> bool:
    return all(_NAME.fullmatch(name) and name.lower() not in _FRAMING_NAMES for name in names)
