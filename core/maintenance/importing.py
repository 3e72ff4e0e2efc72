"""Importing into a store.

The import first takes the manifest's place with a marker, by the same conditional write with
which a service sets up an empty store, so only one of them can win. Every later write expects
that marker, and the last one replaces it with the real manifest. Until then nothing can start
on the store, and a new import may take the marker over and begin again.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import new_nonce
from agentcron.core.maintenance.batches import Progress, batches
from agentcron.core.maintenance.export_format import ExportReader
from agentcron.core.ports.store import Change, Record, Store, StoreUnavailable, Tally
from agentcron.core.storage.deployment import MANIFEST_KEY, MANIFESTS, Manifest, read_manifest

BATCH_ROWS = 1000
_BEFORE_ANY_EXPIRY_MS = -1


def import_store(store: Store, export: ExportReader, random: Random, progress: Progress) -> int:
    """Fill an empty store from an export, and return the number of rows."""
    target = _Target(store, random)
    target.clear(progress)
    count = 0
    for batch in batches(export.rows(), BATCH_ROWS):
        target.commit(
            Change(put=[row]) if isinstance(row, Record) else Change(add=[row]) for row in batch
        )
        count += len(batch)
        progress("Importing", count)
    target.finish(export.header.manifest_record())
    return count


class _Target:
    """A store that was empty or half imported, and now bears this import's marker."""

    def __init__(self, store: Store, random: Random) -> None:
        self._store = store
        self._marker_version = new_nonce(random)
        found = store.get([MANIFEST_KEY]).get(MANIFEST_KEY)
        is_free = read_manifest(found).importing if found else not any(store.dump())
        marker = Manifest(salts=[], importing=True)
        take = Change(
            expect={MANIFEST_KEY: found.version if found else None},
            put=[MANIFESTS.encode(MANIFEST_KEY, self._marker_version, marker)],
        )
        if not (is_free and store.commit([take])[0]):
            raise Refusal(
                "store_not_empty",
                "The target store already holds data, as any does once a service has started on "
                "it. Nothing was changed. Point AGENTCRON_STORE at a new, empty store.",
            )

    def commit(self, changes: Iterable[Change]) -> None:
        expect = {MANIFEST_KEY: self._marker_version}
        if not all(self._store.commit([change._replace(expect=expect) for change in changes])):
            raise Refusal(
                "import_superseded",
                "Another import has taken over this store, so this one stopped. Let it finish.",
            )

    def clear(self, progress: Progress) -> None:
        """Remove what an earlier import left. A dump is not read on past a write."""
        count = 0
        while removals := list(islice(self._removals(), BATCH_ROWS)):
            self.commit(removals)
            self._store.sweep(now_ms=_BEFORE_ANY_EXPIRY_MS, limit=BATCH_ROWS)
            count += len(removals)
            progress("Clearing an unfinished import", count)

    def finish(self, manifest: Record) -> None:
        try:
            self.commit([Change(put=[manifest])])
        except StoreUnavailable:
            # Only the reply may have been lost, and a second import would then be refused.
            if self._store.get([MANIFEST_KEY]).get(MANIFEST_KEY) != manifest:
                raise

    def _removals(self) -> Iterator[Change]:
        for row in self._store.dump():
            if isinstance(row, Tally):
                # Only a sweep removes a tally.
                yield Change(add=[Tally(row.key, 0, _BEFORE_ANY_EXPIRY_MS)])
            elif row.key != MANIFEST_KEY:
                yield Change(delete=[row.key])
