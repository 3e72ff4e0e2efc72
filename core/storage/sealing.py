"""Encrypts the text that users give us, such as a payload, for as long as it is stored."""

from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.transaction import Transaction


def seal_text(tx: Transaction, text: str, current: Sealed | None = None) -> Sealed | None:
    """`text` encrypted, or None if it is empty.

    Sealing one text twice gives different bytes. So if `current` already holds this text it is
    kept, and a record that has not changed still compares equal.
    """
    if not text:
        return None
    return current if unseal_text(tx, current) == text else tx.cipher.seal(text)


def unseal_text(tx: Transaction, sealed: Sealed | None) -> str:
    return tx.cipher.unseal(sealed) if sealed else ""
