"""Reads a reply's head that httptools refuses, with the standard library's lenient parsers.

They are far slower, so a well-formed reply never comes here.
"""

import io
import re
import socket
from email.errors import MissingHeaderBodySeparatorDefect
from email.message import Message
from email.parser import HeaderParser
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple, cast

# Both bound the work that a receiver can cause, since each retry starts again from the top.
_MAX_LINES = 128
_MAX_BAD_LINES = 16
_FOLD = re.compile(r"\r?\n[ \t]*")


class Head(NamedTuple):
    status: int
    fields: list[tuple[str, str]]
    """Names are in lower case."""
    rest: bytes
    """What arrived after the head."""


class SloppyHead:
    def __init__(self) -> None:
        self._unread = b""

    def feed(self, data: bytes) -> Head | None:
        """The final head, once all of it is here. Raises HTTPException if it cannot be read."""
        self._unread += data
        while True:
            arrived = _Arrived(self._unread)
            response = HTTPResponse(cast(socket.socket, arrived))
            try:
                response.begin()
            except _Incomplete:
                return None
            self._unread = arrived.read()
            if response.status >= 200:
                return Head(response.status, _fields(response.headers), self._unread)


class _Incomplete(Exception):
    """The parser asked for a line that has not arrived yet."""


class _Arrived(io.BytesIO):
    """Stands in for the socket that `HTTPResponse` would wait on."""

    _line_count = 0

    def makefile(self, mode: str) -> "_Arrived":
        return self

    def readline(self, size: int | None = -1) -> bytes:
        self._line_count += 1
        if self._line_count > _MAX_LINES:
            raise HTTPException("too many lines")
        line = super().readline(size)
        if not line.endswith(b"\n"):
            raise _Incomplete
        return line


def _fields(part: Message) -> list[tuple[str, str]]:
    """Every header that can be read. The parser stops at a bad line, so it is started again."""
    fields = []
    for _ in range(_MAX_BAD_LINES + 1):
        fields += [(name.lower(), _FOLD.sub(" ", text).strip(" \t")) for name, text in part.items()]
        unread = part.get_payload()
        if not unread or not isinstance(unread, str):
            return fields
        is_at_bad_line = any(isinstance(d, MissingHeaderBodySeparatorDefect) for d in part.defects)
        # The parser passes over a first line that is indented.
        part = HeaderParser().parsestr(" " + unread if is_at_bad_line else unread)
    raise HTTPException("too many bad lines")
