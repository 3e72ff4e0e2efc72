"""An export: JSON Lines, with a header, then a line for each record or tally, then a trailer."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec.structs import astuple

from agentcron.core.base.errors import Refusal
from agentcron.core.ports.store import Record, Tally
from agentcron.core.storage.deployment import MANIFEST_KEY, Manifest, read_manifest

EXPORT_FORMAT = 1
MAX_LINE_BYTES = 16 * 2**20

Row = Record | Tally
ReadLine = Callable[[int], bytes]
"""A binary file's `readline`."""

# What the store port accepts. Rows reach a store before the checksum can vouch for them.
_Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]
_Integer = Annotated[int, msgspec.Meta(gt=-(2**53), lt=2**53)]
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Line(msgspec.Struct, tag_field="type", omit_defaults=True):
    def encode(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class _AnyHeader(Line, tag="agentcron-export"):
    """What the header of every format, present or future, holds."""

    format: int


class Header(_AnyHeader, tag="agentcron-export"):
    manifest_version: _Text
    manifest: _Text
    key_file: str | None = None
    """Where the source kept its key, to tell whoever imports without one."""

    def manifest_record(self) -> Record:
        return Record(MANIFEST_KEY, self.manifest_version, self.manifest)


class RecordLine(Line, tag="record"):
    key: tuple[_Text, _Text]
    version: _Text
    body: _Text
    wake_at_ms: _Integer | None = None
    lane: _Text = ""
    expires_at_ms: _Integer | None = None


class TallyLine(Line, tag="tally"):
    key: tuple[_Text, _Text]
    amount: _Integer
    expires_at_ms: _Integer | None = None


class Trailer(Line, tag="end"):
    rows: int
    checksum: str


def encode_row(row: Row) -> bytes:
    if isinstance(row, Record):
        return RecordLine(*row).encode()
    return TallyLine(row.key, row.amount, row.expires_at_ms).encode()


class Checksum:
    """The sum of the lines' hashes, because a store may list the same rows in another order."""

    def __init__(self, header: Header) -> None:
        self.rows = 0
        self._sum = _hash(header.encode())

    def add(self, line: bytes) -> None:
        self.rows += 1
        self._sum += _hash(line)

    def trailer(self) -> Trailer:
        return Trailer(self.rows, f"{self._sum % 2**256:064x}")


def _hash(line: bytes) -> int:
    return int.from_bytes(hashlib.sha256(line).digest())


class ExportReader:
    """Reads the header at once, and the rows on demand."""

    def __init__(self, read_line: ReadLine) -> None:
        self._lines = _numbered_lines(read_line)
        _, first = next(self._lines, (0, b""))
        self.header, self.manifest = _read_header(first)

    def rows(self) -> Iterator[Row]:
        """Yield the export's rows.

        Only if this ends without a refusal were the rows complete and unaltered.
        """
        decoder = msgspec.json.Decoder(RecordLine | TallyLine | Trailer)
        checksum = Checksum(self.header)
        for number, text in self._lines:
            try:
                line = decoder.decode(text)
            except _UNREADABLE:
                if not text.endswith(b"\n"):
                    break
                raise _damaged(f"line {number} is not a record, a tally or a trailer") from None
            if isinstance(line, Trailer):
                self._check_end(line, checksum.trailer())
                return
            row = (Record if isinstance(line, RecordLine) else Tally)(*astuple(line))
            if row.key == MANIFEST_KEY:
                raise _damaged(f"line {number} holds a second manifest")
            # As we would write it, so that line endings and spacing do not count.
            checksum.add(line.encode())
            yield row
        raise Refusal(
            "export_cut_off",
            f"The export is cut off: it ends after {checksum.rows:,} rows, with no trailer. "
            "Copy the file again, or export again and check that the command succeeds.",
        )

    def _check_end(self, stated: Trailer, found: Trailer) -> None:
        if stated.rows != found.rows:
            raise _damaged(f"it has {found.rows:,} rows, and its trailer says {stated.rows:,}")
        if stated.checksum != found.checksum:
            raise _damaged("its checksum does not match its content")
        if extra := next(self._lines, None):
            raise _damaged(f"line {extra[0]} comes after the trailer")


def _numbered_lines(read_line: ReadLine) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(partial(read_line, MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise _damaged(f"line {number} is longer than {MAX_LINE_BYTES // 2**20} MiB")
        if (line := line.removeprefix(BOM_UTF8)).strip():
            yield number, line


def _read_header(line: bytes) -> tuple[Header, Manifest]:
    if not line:
        raise Refusal("export_cut_off", "The export is empty. Check that the export succeeded.")
    try:
        if (found := msgspec.json.decode(line, type=_AnyHeader).format) > EXPORT_FORMAT:
            raise Refusal(
                "export_too_new",
                f"The export is in format {found}, which is newer than this release's format "
                f"{EXPORT_FORMAT}. Upgrade agentcron.",
            )
        header = msgspec.json.decode(line, type=Header)
        manifest = read_manifest(header.manifest_record())
    except _UNREADABLE:
        raise Refusal(
            "not_an_export",
            "This is not an export, or its first line is damaged or cut off. Import what "
            "`agentcron export` wrote: JSON Lines, uncompressed, in UTF-8 (not UTF-16).",
        ) from None
    if not manifest.salts:
        raise _damaged("its header has nothing to check the key against")
    return header, manifest


def _damaged(cause: str) -> Refusal:
    return Refusal(
        "export_damaged", f"The export is damaged: {cause}. Copy the file again, or export again."
    )
