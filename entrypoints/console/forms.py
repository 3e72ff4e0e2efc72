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
_READ_PAST_LIMIT = 4
"""A form of up to this many times its limit is still read, so that its page can show it again."""


class Fields:
    def __init__(self, pairs: Iterable[tuple[str, bytes]] = (), files: Iterable[str] = ()) -> None:
        self._files = set(files)
        self._values: dict[str, list[bytes]] = {}
        for name, value in pairs:
            self._values.setdefault(name, []).append(value)

    def __bool__(self) -> bool:
        return bool(self._values)

    def text(self, name: str) -> str:
        """Without the space around it. A field that is absent is empty."""
        return _as_text(name, self.file(name))

    def texts(self, name: str) -> list[str]:
        """Every value, as from checkboxes that share a name."""
        return [_as_text(name, value) for value in self._values.get(name, ())]

    def file(self, name: str) -> bytes:
        return self._values.get(name, [b""])[0]

    def typed(self) -> list[list[str]]:
        """Pairs of a name and a text, with which to fill the form in again. Files are left out."""
        return [
            [name, value.decode(errors="replace").replace("\0", "")]
            for name, values in self._values.items()
            if name != "csrf" and name not in self._files
            for value in values
        ]

    def digest(self) -> str:
        """The same for the same fields, whichever boundary the browser put between them."""
        return hashlib.sha256(repr(self._values).encode()).hexdigest()


class TooLarge(Refusal):
    """It holds what could be read of the form."""

    def __init__(self, limit_bytes: int, form: Fields) -> None:
        megabytes = limit_bytes // 2**20
        limit = f"{megabytes} MB" if megabytes else f"{limit_bytes // 1024} KB"
        message = f"Nothing was saved: this form takes at most {limit}. Send less."
        super().__init__("payload_too_large", message)
        self.form = form


def refilled(typed: Iterable[list[str]]) -> Fields:
    return Fields((name, text.encode()) for name, text in typed)


def plain_text(text: str) -> str:
    """A browser sends each line break as CRLF, however it was typed."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def read_query(req: falcon.Request) -> Fields:
    return _url_encoded(req.query_string)


def read_form(req: falcon.Request, limit_bytes: int) -> Fields:
    try:
        body = http.read_body(req, _READ_PAST_LIMIT * limit_bytes)
    except Refusal as refusal:
        if refusal.code == "payload_too_large":
            raise TooLarge(limit_bytes, Fields()) from None
        raise
    is_multipart = (req.content_type or "").lower().startswith(falcon.MEDIA_MULTIPART)
    form = _multipart(req, body) if is_multipart else _url_encoded(body.decode("latin-1"))
    if len(body) > limit_bytes:
        raise TooLarge(limit_bytes, form)
    return form


def _multipart(req: falcon.Request, body: bytes) -> Fields:
    handler = MultipartFormHandler()
    handler.parse_options.max_body_part_count = MAX_FIELDS
    handler.parse_options.max_body_part_buffer_size = len(body)
    try:
        stream = handler.deserialize(io.BytesIO(body), req.content_type, len(body))
        parts = [(part.name or "", part.data, part.filename) for part in stream]
    except (falcon.HTTPError, ValueError):
        raise invalid("form", "The form arrived damaged. Send it again.") from None
    files = (name for name, _, filename in parts if filename is not None)
    return Fields(((name, data) for name, data, _ in parts), files)


def _url_encoded(text: str) -> Fields:
    try:
        pairs = parse_qsl(text, True, encoding="latin-1", max_num_fields=MAX_FIELDS)
        return Fields((name, value.encode("latin-1")) for name, value in pairs)
    except ValueError:
        raise invalid("form", f"Send at most {MAX_FIELDS:,} fields, URL-encoded.") from None


def _as_text(name: str, value: bytes) -> str:
    try:
        if b"\0" not in value:
            return plain_text(value.decode())
    except UnicodeDecodeError:
        pass
    raise invalid(name, f"The field {name} must be UTF-8 text, with no NUL.")
