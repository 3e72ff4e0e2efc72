"""AES-256-GCM. Sealed text is `sealed:1:<key id>:<base64url of nonce, ciphertext and tag>`."""

import base64
import binascii
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from agentcron.core.ports.cipher import SEALED_PREFIX, CannotUnseal, Sealed

KEY_BYTES = 32
KEY_ID_BYTES = 6
NONCE_BYTES = 12
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class AesGcmCipher:
    """Seals with the first of `keys`, which is the newest, and unseals with any of them."""

    def __init__(self, keys: Sequence[str]) -> None:
        if isinstance(keys, str) or not keys or not all(keys):
            raise ValueError("Give a list of one or more keys, newest first, none of them empty.")
        self._by_header = {_header(key): AESGCM(_derive(key, b"key", KEY_BYTES)) for key in keys}
        self._newest_header = _header(keys[0])

    def seal(self, text: str) -> Sealed:
        header = self._newest_header
        nonce = os.urandom(NONCE_BYTES)
        encrypted = self._by_header[header].encrypt(nonce, text.encode(), header.encode())
        return Sealed(f"{header}:{base64.urlsafe_b64encode(nonce + encrypted).decode()}")

    def unseal(self, sealed: Sealed) -> str:
        header, _, encoded = sealed.rpartition(":")
        if header not in self._by_header:
            raise CannotUnseal("None of the keys sealed this text.")
        try:
            payload = binascii.a2b_base64(
                encoded.encode().translate(_FROM_URL_SAFE), strict_mode=True
            )
            nonce, encrypted = payload[:NONCE_BYTES], payload[NONCE_BYTES:]
            return self._by_header[header].decrypt(nonce, encrypted, header.encode()).decode()
        except (InvalidTag, ValueError):
            raise CannotUnseal("The sealed text has been altered.") from None

    def is_current(self, sealed: Sealed) -> bool:
        return sealed.rpartition(":")[0] == self._newest_header


def _header(key: str) -> str:
    return f"{SEALED_PREFIX}1:{_derive(key, b'key id', KEY_ID_BYTES).hex()}"


def _derive(key: str, purpose: bytes, length_bytes: int) -> bytes:
    info = b"agentcron sealed 1 " + purpose
    return HKDF(SHA256(), length_bytes, salt=None, info=info).derive(key.encode())
