"""The fields of a query or a form, with or without files."""

import hashlib
import io
from collections.abc import Iterable
from urllib.parse import parse_qsl

import falcon
from falcon.media.multipart import MultipartFormHandler

from agentcron.core.base.errors import Refusal, invalid
from agentcron.entrypoints import http

MAX_FIELDS = 5000


class Fields:
    def __init__(self, pairs: Iterable[tuple[str, bytes]] = ()) -> None:
        self._values: dict[str, list[bytes]] = {}
        for name, value in pairs:
            self._values.setdefault(name, []).append(value)

    def text(self, name: str) -> str:
        """Without the space around it. A field that is absent is empty."""
        return _as_text(name, self.file(name))

    def texts(self, name: str) -> list[str]:
        """Every value, as from checkboxes that share a name."""
        return [_as_text(name, value) for value in self._values.get(name, ())]

    def file(self, name: str) -> bytes:
        return self._values.get(name, [b""])[0]

    def digest(self) -> str:
        """The same for the same fields, whichever boundary the browser put between them."""
        return hashlib.sha256(repr(self._values).encode()).hexdigest()


def read_query(req: falcon.Request) -> Fields:
    return _url_encoded(req.query_string)


def read_form(req: falcon.Request, limit_bytes: int) -> Fields:
    try:
        body = http.read_body(req, limit_bytes)
    except Refusal as refusal:
        if refusal.code == "payload_too_large":
            refusal.message = f"This form takes at most {limit_bytes // 1024:,} KB. Send less."
        raise
    if not (req.content_type or "").lower().startswith(falcon.MEDIA_MULTIPART):
        return _url_encoded(body.decode("latin-1"))
    handler = MultipartFormHandler()
    handler.parse_options.max_body_part_count = MAX_FIELDS
    handler.parse_options.max_body_part_buffer_size = limit_bytes
    try:
        parts = handler.deserialize(io.BytesIO(body), req.content_type, len(body))
        return Fields((part.name or "", part.data) for part in parts)
    except (falcon.HTTPError, ValueError):
        raise invalid("form", "The form arrived damaged. Send it again.") from None


def _url_encoded(text: str) -> Fields:
    try:
        pairs = parse_qsl(text, True, encoding="latin-1", max_num_fields=MAX_FIELDS)
        return Fields((name, value.encode("latin-1")) for name, value in pairs)
    except ValueError:
        raise invalid("form", f"Send at most {MAX_FIELDS:,} fields, URL-encoded.") from None


def _as_text(name: str, value: bytes) -> str:
    try:
        if b"\0" not in value:
            return value.decode().strip()
    except UnicodeDecodeError:
        pass
    raise invalid(name, f"The field {name} must be UTF-8 text, with no NUL.")
