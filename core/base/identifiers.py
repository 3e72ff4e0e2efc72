"""Ids and tokens. Randomness is passed in, so that a simulation can replay from a seed."""

import base64
import hashlib
import hmac
import re
import uuid
from functools import lru_cache
from random import Random

from ulid import base32

_ULID = "[0-9A-HJKMNP-TV-Z]{26}"


def new_id(kind: str, instant_ms: int, random: Random) -> str:
    """A new id of the form `kind_<ULID>`. Ids of one kind sort by `instant_ms`."""
    return id_floor(kind, instant_ms) + base32.encode_randomness(random.randbytes(10))


def derived_id(kind: str, instant_ms: int, source: str) -> str:
    """Like `new_id`, but the same every time for the same instant and source."""
    entropy = hashlib.sha256(f"{source}/{instant_ms}".encode()).digest()[:10]
    return id_floor(kind, instant_ms) + base32.encode_randomness(entropy)


@lru_cache(maxsize=16)  # A burst's runs share their instant.
def id_floor(kind: str, instant_ms: int) -> str:
    """A bound for scans: it sorts after every id from before `instant_ms`, and before the rest."""
    return f"{kind}_{base32.encode_timestamp(max(0, instant_ms).to_bytes(6))}"


def id_pattern(kind: str) -> str:
    return f"^{kind}_{_ULID}$"


def is_id(kind: str, text: str) -> bool:
    return re.fullmatch(id_pattern(kind), text) is not None


def new_uuid(random: Random) -> str:
    return str(uuid.UUID(bytes=random.randbytes(16), version=4))


def is_uuid(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text.lower()) is not None


def new_nonce(random: Random) -> str:
    """A random value that tells one write or one attempt from another. It is no secret."""
    return random.randbytes(8).hex()


def new_token(kind: str, random: Random) -> str:
    return f"{kind}_{base64.b32encode(random.randbytes(30)).decode().lower()}"


def digest(token: str) -> str:
    """The hash under which a token is stored. Tokens are too random to need a salt."""
    return hashlib.sha256(token.encode()).hexdigest()


def is_token(presented: str, stored_digest: str | None) -> bool:
    return hmac.compare_digest(digest(presented), stored_digest or "")
