"""Which `apply` file made each of a member's things. Only `apply` gives them a meaning."""

from itertools import islice

from agentcron.core.base.identifiers import digest
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

MARKS_PER_CALL = 50


class FileMark(Stored):
    subject: str
    file: str
    fingerprint: Sealed | None = None
    """Of the thing as the file left it. Sealed, or a short prompt could be guessed from it."""


FILE_MARKS = Table("file-marks", FileMark)


def page_of_marks(
    tx: Transaction, member_id: str, cursor: str | None
) -> tuple[list[FileMark], str | None]:
    page = list(islice(tx.scan(FILE_MARKS, member_id, after=cursor), MARKS_PER_CALL))
    return page, digest(page[-1].subject) if len(page) == MARKS_PER_CALL else None


def set_mark(
    tx: Transaction, member_id: str, subject: str, file: str | None, fingerprint: str
) -> None:
    """With no `file`, the mark is removed."""
    if file is None:
        tx.delete(FILE_MARKS, digest(subject), member_id)
    else:
        mark = FileMark(subject, file, seal_text(tx, fingerprint))
        tx.put(FILE_MARKS, digest(subject), mark, member_id)
