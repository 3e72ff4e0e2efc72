"""Where `agentcron apply` notes what each file made, so that it prunes nothing else."""

from typing import TypedDict

from agentcron.core.management import file_marks
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.jobs.managing import owner_of
from agentcron.entrypoints.operations.operation import OWNER_BODY_LIMIT_BYTES, Call, Routes
from agentcron.entrypoints.shapes.schemas.fields import Items, Nested, Schema, Text

routes = Routes()


class MarksQuery(Schema):
    cursor = Text(64, doc="The next_cursor of the page before.")


class MarkInput(Schema):
    subject = Text(1000, required=True)
    file = Text(1000, required=True, allow_none=True)
    fingerprint = Text(64, shortest=0, load_default="")


class MarksInput(Schema):
    marks = Items(
        Nested(MarkInput),
        file_marks.MARKS_PER_CALL,
        doc="Each has a subject, a file (null removes the mark) and a fingerprint.",
    )


class FileMark(TypedDict):
    subject: str
    file: str
    fingerprint: str


class FileMarks(TypedDict):
    marks: list[FileMark]
    next_cursor: str | None


class MarksWritten(TypedDict):
    count: int


@routes.add("listFileMarks", "GET /v1/file-marks", "api_key", query=MarksQuery())
def list_marks(tx: Transaction, call: Call) -> FileMarks:
    """What the member's apply files have made."""
    member_id = owner_of(tx, call).holder.id
    page, next_cursor = file_marks.page_of_marks(tx, member_id, call.query.get("cursor"))
    marks: list[FileMark] = [
        {"subject": it.subject, "file": it.file, "fingerprint": unseal_text(tx, it.fingerprint)}
        for it in page
    ]
    return {"marks": marks, "next_cursor": next_cursor}


@routes.add(
    "setFileMarks",
    "POST /v1/file-marks",
    "api_key",
    body=MarksInput(),
    body_limit_bytes=OWNER_BODY_LIMIT_BYTES,
)
def set_marks(tx: Transaction, call: Call) -> MarksWritten:
    """Note what an apply file has made. Safe to repeat."""
    member_id, marks = owner_of(tx, call).holder.id, call.body.get("marks", [])
    for mark in marks:
        file_marks.set_mark(tx, member_id, **mark)
    return {"count": len(marks)}
