"""The urllib3 transport's parser, fed as a network might cut a reply up."""

import gc
import weakref

import pytest

from agentcron.adapters.transport.failures import AttemptFailed
from agentcron.adapters.transport.reply_parser import ReplyParser
from agentcron.contracts.receivers import HEAD, OK
from agentcron.contracts.transport_messages import HINTS

CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
BAD = b"X Y: z\r\n"
each_cut = pytest.mark.parametrize("piece_bytes", [1, 7, 65_536])


def parse(sent, piece_bytes=65_536):
    parser = ReplyParser()
    for start in range(0, len(sent), piece_bytes):
        if not parser.has_ended:
            parser.feed(sent[start : start + piece_bytes])
    if not parser.has_ended:
        parser.feed_end()
    return parser


@each_cut
@pytest.mark.parametrize(
    "before",
    [b"", CONTINUE + HINTS, HINTS + CONTINUE, b"HTTP/1.1 103 \r\nC: 3\r\n" + BAD + b"\r\n"],
)
@pytest.mark.parametrize("line", [b"", BAD, BAD + b" folded\r\n", b"no colon\r\n", b": z\r\n"])
@pytest.mark.parametrize(
    ("framing", "body"),
    [
        ({}, b"ok"),
        ({"content-length": "2"}, b"ok"),
        ({"content-length": "2, 2"}, b"ok"),
        ({"transfer-encoding": "identity"}, b"ok"),
        ({"transfer-encoding": "chunked"}, b"1 \r\no\r\n1\r\nk\r\n0\r\nT: t\r\n\r\n"),
    ],
)
def test_only_a_bad_line_is_lost(piece_bytes, before, line, framing, body):
    headers = {"empty": "", "a": "1  \xe9", **framing}
    lines = [line + f"{name}: {value} \r\n".encode("latin-1") for name, value in headers.items()]
    parser = parse(before + HEAD + b"".join(lines) + b"\r\n" + body, piece_bytes)
    assert (parser.status, parser.headers) == (200, headers)
    assert (parser.body, parser.is_whole) == (b"ok", True)


@each_cut
@pytest.mark.parametrize(
    "sent",
    [
        HEAD + BAD + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\nok!",
        HEAD + b"Content-Length: 2\r\n" + BAD + b"Content-Length: 3\r\n\r\nok!",
        HEAD + BAD + b"Content-Length:\r\n\r\n",
        HEAD + BAD,
        HEAD + BAD * 17 + b"\r\n",
        HEAD + BAD + b"X: y\r\n" * 100 + b"\r\n",
        CONTINUE * 100 + HEAD + BAD + b"\r\n",
        b"HTTP/1.1 099 Low\r\n\r\n" + OK,
        b"\x15\x03\x03\x00\x02\x02\x32",
    ],
    ids=range(9),
)
def test_a_head_beyond_repair_is_invalid(piece_bytes, sent):
    with pytest.raises(AttemptFailed, match="invalid_response"):
        parse(sent, piece_bytes)


def test_sixteen_bad_lines_are_passed_over():
    assert parse(HEAD + BAD * 16 + b"A: 1\r\n\r\n").headers == {"a": "1"}


def test_a_sloppy_reply_that_is_cut_short_is_not_whole():
    parser = parse(HEAD + BAD + b"Content-Length: 3\r\n\r\nok")
    assert (parser.status, parser.body, parser.is_whole) == (200, b"ok", False)


@pytest.mark.parametrize(
    ("sent", "is_kept"),
    [
        (OK, True),
        (OK.replace(HEAD, HEAD + b"Upgrade: h2\r\nConnection: Upgrade\r\n"), True),
        (OK + b"HT", False),
        (OK + b"junk", False),
        (OK.replace(HEAD, HEAD + BAD), False),
    ],
)
def test_a_connection_is_kept_only_after_a_clean_reply(sent, is_kept):
    parser = parse(sent)
    assert (parser.body, parser.is_whole, parser.keeps_connection) == (b"ok", True, is_kept)


def test_a_closed_parser_is_freed_without_the_collector():
    gc.disable()
    try:
        parser = parse(OK)
        parser.close()
        remains = weakref.ref(parser)
        del parser
        assert remains() is None
    finally:
        gc.enable()
