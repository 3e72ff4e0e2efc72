"""The member as whom the operator's own commands own jobs, and that member's key."""

from agentcron.core.access.api_keys import issue_key
from agentcron.core.access.authority import API_KEYS, MEMBERS, OPERATOR_ID, Member
from agentcron.core.base.identifiers import digest
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction


class OperatorKey(Stored):
    """Sealed and not hashed: whoever can open it could make a key of their own anyway."""

    key: Sealed


OPERATOR_KEYS = Table("operator-key", OperatorKey)
_NAME = "current"


def operator_key(tx: Transaction) -> str:
    """The key, which is made at its first use and again after it has been revoked."""
    if stored := tx.get(OPERATOR_KEYS, _NAME):
        plain = tx.cipher.unseal(stored.key)
        if (key := tx.get(API_KEYS, digest(plain))) and key.active:
            return plain
    if (member := tx.get(MEMBERS, OPERATOR_ID)) is None:
        tx.put(MEMBERS, OPERATOR_ID, member := Member(OPERATOR_ID, "(operator)"))
    plain = issue_key(tx, member).plain
    tx.put(OPERATOR_KEYS, _NAME, OperatorKey(tx.cipher.seal(plain)))
    return plain
