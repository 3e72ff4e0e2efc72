"""A folder, as the name and the digest of each file in it."""

import json
from collections.abc import Mapping

MARK = "agentcron listing 1\n"
MAX_FILES = 10_000


def format_listing(digests: Mapping[str, str]) -> bytes:
    return (MARK + json.dumps(digests, sort_keys=True)).encode()


def files_in(listing: str) -> dict[str, str]:
    return dict(json.loads(listing.removeprefix(MARK)))


def changed_files(old: str, new: str) -> list[str]:
    before, after = files_in(old), files_in(new)
    return [
        f"{'added' if name not in before else 'changed' if name in after else 'removed'}: "
        + (name if name.isprintable() else json.dumps(name))
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
