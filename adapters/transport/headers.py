"""Headers to and from the lines that carry them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_FRAMING_NAMES = frozenset({"host", "content-length", "transfer-encoding"})


def header_lines(headers: Mapping[str, str]) -> list[bytes]:
    """Raises ValueError for a header that would change where the message or a line of it ends."""
    text = "\n".join(map(": ".join, headers.items()))
    lines = text.encode().split(b"\n") if headers else []
    if len(lines) != len(headers) or "\r" in text or "\0" in text or not _are_safe(tuple(headers)):
        raise ValueError("unsafe header")
    return lines


@lru_cache(maxsize=256)
def _are_safe(names: tuple[str, ...]) -> bool:
    return all(_NAME.fullmatch(name) and name.lower() not in _FRAMING_NAMES for name in names)


class ReplyHeaders(Mapping[str, str]):
    """Parsed when read, which those of a successful trigger never are."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self._lines = lines

    def __getitem__(self, name: str) -> str:
        return parse_headers(self._lines)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(parse_headers(self._lines))

    def __len__(self) -> int:
        return len(parse_headers(self._lines))


def parse_headers(lines: Sequence[bytes]) -> dict[str, str]:
    fields = [line.decode("latin-1").partition(":") for line in lines]
    return {name.lower(): value.strip() for name, colon, value in fields if colon}
