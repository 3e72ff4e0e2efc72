"""Turns the bytes of one reply into its status, headers and body, with httptools. No I/O."""

from http.client import HTTPException

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.sloppy_head import Head, SloppyHead

_REFUSALS = (HttpParserError, HttpParserUpgrade)


class ReplyParser:
    """Passes over any 1xx. The `on_` methods are for httptools to call."""

    def __init__(self) -> None:
        self.status = 0
        """The final status, once its whole head has arrived."""
        self.headers: dict[str, str] = {}
        self.body = bytearray()
        self.has_ended = False
        """No more of the reply can be read."""
        self.is_whole = False
        self.keeps_connection = False
        """The receiver will take another request, and has sent nothing beyond its reply."""
        self._head_pieces: list[bytes] = []
        self._sloppy: SloppyHead | None = None
        self._parser = self._new_parser()

    def feed(self, data: bytes) -> None:
        """Raises AttemptFailed for a head that cannot be read. After it, the status stands."""
        if self._sloppy and not self.status:
            self._feed_sloppy(self._sloppy, data)
            return
        if not self.status:
            self._head_pieces.append(data)
        try:
            self._parser.feed_data(data)
        except _REFUSALS:
            if self.status:
                self.has_ended, self.keeps_connection = True, False
            else:
                self._sloppy = SloppyHead()
                self._feed_sloppy(self._sloppy, b"".join(self._head_pieces))

    def feed_end(self) -> None:
        """Notes that the receiver has closed, which is how a body of no stated length ends."""
        if self._sloppy and not self.status:
            raise AttemptFailed("invalid_response")
        self.has_ended = True
        if "transfer-encoding" in self.headers:
            self.is_whole = "chunked" not in self.headers["transfer-encoding"].lower()
        else:
            self.is_whole = "content-length" not in self.headers

    def close(self) -> None:
        """Frees the reply at once. httptools points back here, and a burst collects no cycles."""
        del self._parser

    def on_message_begin(self) -> None:
        if self.status:
            raise HttpParserError("a second reply")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Otherwise it is a trailer.
            self.headers[name.decode().lower()] = value.rstrip().decode("latin-1")

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200:
            self.status = status
        elif status >= 100:
            self.headers.clear()
        else:
            raise HttpParserError("not a status")

    def on_body(self, piece: bytes) -> None:
        if self.status:
            self.body += piece

    def on_message_complete(self) -> None:
        if self.status:
            self.has_ended = self.is_whole = True
            self.keeps_connection = self._parser.should_keep_alive()

    def _new_parser(self) -> HttpResponseParser:
        parser = HttpResponseParser(self)
        # The danger is to a proxy, which must find the same end of a message as the next hop.
        parser.set_dangerous_leniencies(
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser

    def _feed_sloppy(self, sloppy: SloppyHead, data: bytes) -> None:
        """A receiver with a sloppy header has still answered, and must not be woken again."""
        try:
            if not (head := sloppy.feed(data)):
                return
            self._parser = self._new_parser()
            self._parser.feed_data(_framing_of(head))
        except (HTTPException, *_REFUSALS):
            raise AttemptFailed("invalid_response") from None
        self.headers = dict(head.fields)
        self.feed(head.rest)


def _framing_of(head: Head) -> bytes:
    """A well-formed head that tells httptools only where the body ends.

    A repeated length counts once, and httptools refuses any other doubt (RFC 9112, section 6.3).
    """
    lines = [f"HTTP/1.1 {head.status} ", "connection: close"]
    lengths = set()
    for name, value in head.fields:
        if name == "transfer-encoding":
            lines.append(f"{name}: {value}")
        elif name == "content-length":
            lengths |= {f"{name}: {each.strip()}" for each in value.split(",")}
    return "\r\n".join([*lines, *lengths, "", ""]).encode("latin-1")
