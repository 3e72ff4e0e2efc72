"""Unpacks a compressed reply, and marks one that cannot be read in full.

It is done here, after the transport, so that it holds for every transport.
"""

import re
import zlib

from agentcron.core.ports.transport import Reply

_GZIP_START = b"\x1f\x8b"
_GZIP_OR_ZLIB, _BARE_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS
_MAX_GZIP_MEMBERS = 100
"""Empty members never reach the size limit, and each costs a copy of the rest."""
_MAX_CODINGS = 3
_UNREADABLE_CODINGS = frozenset({"br", "zstd", "compress", "x-compress"})
_LENGTH = re.compile("[0-9]{1,18}")


def readable(reply: Reply, max_bytes: int) -> Reply:
    """The reply with its body unpacked, up to `max_bytes`.

    The status always stands, so a body that cannot be read never causes a second send.
    """
    if not reply.body:
        return reply
    if _is_short_of_its_length(reply):
        reply = reply._replace(is_whole=False)
    if "content-encoding" not in reply.headers:
        return reply
    codings = reply.headers["content-encoding"].lower().split(",")
    if len(codings) > _MAX_CODINGS:
        return reply._replace(is_whole=False)
    for coding in reversed(codings):
        body, is_whole = _decode(reply.body, coding.strip(), max_bytes)
        reply = reply._replace(body=body, is_whole=reply.is_whole and is_whole)
    return reply


def _decode(body: bytes, coding: str, max_bytes: int) -> tuple[bytes, bool]:
    """The body with one coding undone, and whether that is all of it."""
    if coding in ("gzip", "x-gzip") and body.startswith(_GZIP_START):
        return _unpack(body, _GZIP_OR_ZLIB, max_bytes) or (body, False)
    if coding == "deflate":
        # It should have zlib's wrapping, but some servers leave that off.
        wrapped = _unpack(body, _GZIP_OR_ZLIB, max_bytes)
        return wrapped or _unpack(body, _BARE_DEFLATE, max_bytes) or (body, False)
    # Servers also label plain text "utf-8" or "none", and proxies leave "gzip" on what they unpack.
    return body, coding not in _UNREADABLE_CODINGS


def _is_short_of_its_length(reply: Reply) -> bool:
    length = reply.headers.get("content-length", "")
    is_short = _LENGTH.fullmatch(length) is not None and int(length) > len(reply.body)
    return is_short and "transfer-encoding" not in reply.headers


def _unpack(packed: bytes, wrapping: int, max_bytes: int) -> tuple[bytes, bool] | None:
    """Up to `max_bytes`, and whether that is all. None if the data is damaged."""
    body = b""
    for _ in range(_MAX_GZIP_MEMBERS):
        stream = zlib.decompressobj(wrapping)
        try:
            body += stream.decompress(packed, max_bytes + 1 - len(body))
        except zlib.error:
            return None
        if len(body) > max_bytes or not stream.eof:
            break
        packed = stream.unused_data
        if not packed.startswith(_GZIP_START):
            return body, True
    return body[:max_bytes], False
