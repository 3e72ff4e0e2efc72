"""A store that refuses to go on once it no longer holds the deployment that was opened.

An emptied database answers as a new one would, and takes writes. The manifest tells the two
apart, so reads fetch it along with what they want, and writes depend on it.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from agentcron.core.ports.store import Change, Key, Record, Store, StoreLost, Tally


class GuardedStore:
    """A store that checks the manifest as it reads and writes.

    `is_ours` judges a manifest that has changed, as it does with a new key or public URL.
    """

    def __init__(self, store: Store, manifest: Record, is_ours: Callable[[Record], bool]) -> None:
        self._store = store
        self._manifest = manifest
        self._is_ours = is_ours

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        key = self._manifest.key
        found = dict(self._store.get(list(dict.fromkeys([*keys, key]))))
        self._check(found.get(key))
        if key not in keys:
            del found[key]
        return found

    def scan(
        self,
        partition: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int,
        reverse: bool = False,
    ) -> Sequence[Record]:
        page = self._store.scan(partition, after=after, before=before, limit=limit, reverse=reverse)
        if not page:
            self.get([])
        return page

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        """Commit the changes, but only to this deployment.

        A change that expects some record's version cannot apply elsewhere, and costs nothing.
        """
        manifest = self._manifest
        blind = [n for n, change in enumerate(changes) if not any(change.expect.values())]
        guarded = list(changes)
        for n in blind:
            expect = {**changes[n].expect, manifest.key: manifest.version}
            guarded[n] = changes[n]._replace(expect=expect)
        applied = list(self._store.commit(guarded))
        if refused := [n for n in blind if not applied[n]]:
            self.get([])
            if self._manifest.version != manifest.version:
                for n, done in zip(
                    refused, self.commit([changes[n] for n in refused]), strict=True
                ):
                    applied[n] = done
        return applied

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        claimed = self._store.claim(
            due_by_ms=due_by_ms, until_ms=until_ms, limit=limit, skip_lanes=skip_lanes
        )
        if claimed:  # They may be another deployment's.
            self.get([])
        return claimed

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        return self._store.upcoming(limit=limit, skip_lanes=skip_lanes)

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        return self._store.tallies(partition, after=after, before=before)

    def sweep(self, *, now_ms: int, limit: int) -> int:
        return self._store.sweep(now_ms=now_ms, limit=limit)

    def dump(self) -> Iterator[Record | Tally]:
        return self._store.dump()

    def close(self) -> None:
        self._store.close()

    def _check(self, manifest: Record | None) -> None:
        if manifest is None:
            raise StoreLost("The store was wiped while in use, and its data is gone.")
        if manifest.version != self._manifest.version:
            if not self._is_ours(manifest):
                raise StoreLost(
                    "The store's data was replaced while in use, or given a key that this "
                    "process lacks."
                )
            self._manifest = manifest
