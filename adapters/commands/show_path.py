"""The command behind a watched file or folder. It prints a text file, and lists anything else."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from agentcron.core.watches.listings import MAX_FILES, format_listing

_LARGEST_SHOWN_BYTES = 4 * 2**20
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def show(path: Path) -> bytes:
    if path.is_dir():
        return format_listing(_digests(path))
    if not path.is_file():
        sys.exit(f"{path} is missing, or is not a file or a folder.")
    if path.stat().st_size <= _LARGEST_SHOWN_BYTES:
        content = path.read_bytes()
        if b"\0" not in content or content.startswith(_UTF16_MARKS):
            return content
    return format_listing({path.name: _digest(path)})


def _digests(folder: Path) -> dict[str, str]:
    digests = {}
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if name != ".git"]
        for file in (Path(parent, name) for name in names):
            if file.is_file():
                with suppress(FileNotFoundError):  # An editor's swap file comes and goes.
                    digests[str(file.relative_to(folder))] = _digest(file)
            if len(digests) > MAX_FILES:
                sys.exit(f"{folder} holds over {MAX_FILES:,} files. Watch a smaller folder.")
    return digests


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def _raise(error: OSError) -> None:
    raise error  # Or the files of a folder that cannot be read would seem to be gone.


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(show(Path(sys.argv[1])))
    except OSError as error:
        sys.exit(f"Cannot read {error.filename}: {error.strerror}.")
