"""The three signatures that a trigger can carry. Senders and receivers share these functions."""

import base64
import hmac

HEADER_SIGNED_STRING = "v1:{timestamp}:{delivery_id}:{raw body}"
BODY_SIGNED_STRING = (
    "v1b:{timestamp}:{delivery_id}:{canonical JSON of the body without cronjob_signature}"
)


def header_signature(secret: str, timestamp: int, delivery_id: str, body: bytes) -> str:
    return _mac(secret, f"v1:{timestamp}:{delivery_id}:", body).hex()


def body_signature(secret: str, timestamp: int, delivery_id: str, canonical_body: bytes) -> str:
    return _mac(secret, f"v1b:{timestamp}:{delivery_id}:", canonical_body).hex()


def standard_webhooks_signature(secret: str, timestamp: int, delivery_id: str, body: bytes) -> str:
    return base64.b64encode(_mac(secret, f"{delivery_id}.{timestamp}.", body)).decode()


def _mac(secret: str, preamble: str, body: bytes) -> bytes:
    return hmac.digest(secret.encode(), preamble.encode() + body, "sha256")
