"""The cipher port."""

from typing import NewType, Protocol

Sealed = NewType("Sealed", str)
"""Encrypted text, safe to store. It starts with `SEALED_PREFIX`, and needs no escape in JSON.

Store it as a whole string of a body, never inside other text, or rekeying will not find it.
"""
SEALED_PREFIX = "sealed:"


class CannotUnseal(Exception):
    """None of the keys opens this text, or it has been altered."""


class Cipher(Protocol):
    def seal(self, text: str) -> Sealed:
        """Encrypt and authenticate with the newest key."""

    def unseal(self, sealed: Sealed) -> str:
        """Decrypt with whichever key sealed it, or raise `CannotUnseal`."""

    def is_current(self, sealed: Sealed) -> bool:
        """Whether the newest key sealed it."""
