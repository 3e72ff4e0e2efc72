import gzip
import tracemalloc
import zlib
from random import Random

import pytest

from agentcron.core.wire.replies import readable
from tests.support.world import reply

TEXT = b'{"state": "A"}'
PACKED = gzip.compress(TEXT)


def read(coding, body, max_bytes=100, **more):
    answer = readable(reply(200, body, headers={"content-encoding": coding}, **more), max_bytes)
    assert answer.status == 200
    return answer.body, answer.is_whole


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("gzip", PACKED),
        ("X-Gzip", PACKED),
        ("gzip", PACKED + b"\r\n"),
        ("gzip", gzip.compress(TEXT[:4]) + gzip.compress(TEXT[4:])),
        ("deflate", zlib.compress(TEXT)),
        ("deflate", zlib.compress(TEXT, wbits=-zlib.MAX_WBITS)),
        ("deflate, gzip", gzip.compress(zlib.compress(TEXT))),
        ("gzip", TEXT),
        ("identity", TEXT),
        ("utf-8", TEXT),
    ],
    ids=range(10),
)
def test_a_body_is_unpacked(coding, body):
    assert read(coding, body) == (TEXT, True)


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("gzip", PACKED[:-8] + bytes(8)),
        ("gzip", gzip.compress(b"") * 1000),
        ("deflate", b"\xff\xff"),
        ("br", b"12"),
        ("gzip," * 1000, PACKED),
    ],
    ids=["checksum", "endless members", "damaged", "brotli", "endless codings"],
)
def test_what_cannot_be_unpacked_is_not_whole(coding, body):
    assert not read(coding, body)[1]


def test_no_part_of_a_packed_body_is_whole():
    assert not any(read("gzip", PACKED[:length])[1] for length in range(2, len(PACKED)))
    assert read("gzip", PACKED, is_whole=False) == (TEXT, False)


def test_the_limit_counts_unpacked_bytes():
    assert read("gzip", PACKED, len(TEXT)) == (TEXT, True)
    assert read("gzip", PACKED, len(TEXT) - 1) == (TEXT[:-1], False)


def test_a_bomb_costs_little_memory():
    bomb = gzip.compress(bytes(20_000_000))
    tracemalloc.start()
    try:
        assert read("gzip", bomb, 50_000) == (bytes(50_000), False)
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


def test_a_damaged_byte_never_gives_other_text_as_whole():
    random = Random(1)
    for _ in range(500):
        damaged = bytearray(PACKED)
        damaged[random.randrange(2, len(damaged))] = random.randrange(256)
        body, is_whole = read("gzip", bytes(damaged))
        assert body == TEXT or not is_whole
