"""The cipher port."""

from typing import NewType, Protocol

Sealed = NewType("Sealed", str)
"""Encrypted text, safe to store."""


class CannotUnseal(Exception):
    """None of the keys opens this text, or it has been altered."""


class Cipher(Protocol):
    def seal(self, text: str) -> Sealed:
        """Encrypt and authenticate with the newest key."""

    def unseal(self, sealed: Sealed) -> str:
        """Decrypt with whichever key sealed it, or raise `CannotUnseal`."""

    def is_current(self, sealed: Sealed) -> bool:
        """Whether the newest key sealed it."""
