"""A state machine that holds a store to the plainest possible reading of the port."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from agentcron.core.ports.store import Change, Key, Record, Store, Tally

# Neighbours that collations, UTF-16, patterns, number parsing or joined keys would confuse.
ODD_TEXTS = (
    *("", "a", "A", "a ", "a:", ":a", "b", "%", "_", "*", "9", "10", "1e1", "null", "'", '"\\'),
    *("\x01", "\n", "\x7f", "\xe9", "e\u0301", "\uffff", "\U0001f600", "\U0010ffff"),
)

texts = st.sampled_from(ODD_TEXTS)
partitions = st.sampled_from(["a", "a:", ""])
# Most keys come from a few, so that changes meet.
keys = st.tuples(st.just("a"), st.sampled_from(["", "a", "b"])) | st.tuples(partitions, texts)
versions = st.sampled_from(["1", "01", ""])
lanes = st.sampled_from(["", "1", "\xe9'\""])
times_ms = st.sampled_from([-1, 0, 1, 2, 10, 1_798_761_600_000, 253_402_300_799_999])
limits = st.sampled_from([100, 2, 1, 3, 0])
bounds = st.none() | texts
skipped_lanes = st.frozensets(lanes, max_size=2)
records = st.builds(
    Record, keys, versions, texts, times_ms | st.none(), lanes, times_ms | st.none()
)
tallies = st.builds(
    Tally, keys, st.integers(-2, 3), times_ms | st.none(), st.none() | st.integers(-1, 4)
)


@st.composite
def changes(draw: st.DrawFn) -> Change:
    put = {record.key: record for record in draw(st.lists(records, max_size=3))}
    return Change(
        expect=dict(draw(st.lists(st.tuples(keys, st.none() | versions), max_size=2))),
        put=list(put.values()),
        delete=sorted(draw(st.sets(keys, max_size=1)) - put.keys()),
        add=list({tally.key: tally for tally in draw(st.lists(tallies, max_size=2))}.values()),
    )


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self.records: dict[Key, Record] = {}
        self.totals: dict[Key, Tally] = {}

    def teardown(self) -> None:
        self.store.close()

    @rule(batch=st.lists(changes(), max_size=5))
    def commit(self, batch: list[Change]) -> None:
        assert list(self.store.commit(batch)) == [self._apply(change) for change in batch]

    @rule(put=st.lists(records, min_size=4, max_size=8))
    def fill(self, put: list[Record]) -> None:
        batch = [Change(put=[record]) for record in put]
        assert list(self.store.commit(batch)) == [self._apply(change) for change in batch]

    @rule(wanted=st.lists(keys, max_size=5))
    def get(self, wanted: list[Key]) -> None:
        expected = {key: self.records[key] for key in wanted if key in self.records}
        assert dict(self.store.get(wanted)) == expected

    @rule(partition=partitions, after=bounds, before=bounds, limit=limits, reverse=st.booleans())
    def scan(
        self, partition: str, after: str | None, before: str | None, limit: int, reverse: bool
    ) -> None:
        inside = _between(self.records, partition, after, before)
        inside.sort(key=lambda key: key[1].encode(), reverse=reverse)
        found = self.store.scan(partition, after=after, before=before, limit=limit, reverse=reverse)
        assert list(found) == [self.records[key] for key in inside[:limit]]

    @rule(partition=partitions, after=bounds, before=bounds)
    def read_tallies(self, partition: str, after: str | None, before: str | None) -> None:
        inside = _between(self.totals, partition, after, before)
        found = self.store.tallies(partition, after=after, before=before)
        assert dict(found) == {key: self.totals[key].amount for key in inside}

    @rule(due_by_ms=times_ms, hold_ms=st.integers(1, 9), limit=limits, skip=skipped_lanes)
    def claim(self, due_by_ms: int, hold_ms: int, limit: int, skip: frozenset[str]) -> None:
        until_ms = due_by_ms + hold_ms
        found = self.store.claim(
            due_by_ms=due_by_ms, until_ms=until_ms, limit=limit, skip_lanes=skip
        )
        self._check_waking(found, [at for at in self._wakes(skip) if at <= due_by_ms][:limit], skip)
        for record in found:
            self.records[record.key] = record._replace(wake_at_ms=until_ms)

    @rule(limit=limits, skip=skipped_lanes)
    def upcoming(self, limit: int, skip: frozenset[str]) -> None:
        found = self.store.upcoming(limit=limit, skip_lanes=skip)
        self._check_waking(found, self._wakes(skip)[:limit], skip)

    @rule(now_ms=times_ms, limit=limits)
    def sweep(self, now_ms: int, limit: int) -> None:
        expired = {
            row
            for row in self._rows()
            if row.expires_at_ms is not None and row.expires_at_ms <= now_ms
        }
        count = self.store.sweep(now_ms=now_ms, limit=limit)
        gone = set(self._rows()) - set(self.store.dump())
        assert gone <= expired
        assert count == len(gone) == min(limit, len(expired))
        self.records = {key: row for key, row in self.records.items() if row not in gone}
        self.totals = {key: row for key, row in self.totals.items() if row not in gone}

    @invariant()
    def dump_holds_everything_once(self) -> None:
        assert Counter(self.store.dump()) == Counter(self._rows())

    @invariant()
    def the_earliest_record_comes_first(self) -> None:
        self._check_waking(self.store.upcoming(limit=1), self._wakes(frozenset())[:1], frozenset())

    def _apply(self, change: Change) -> bool:
        for key, version in change.expect.items():
            if (self.records[key].version if key in self.records else None) != version:
                return False
        totals = dict(self.totals)
        for tally in change.add:
            total = tally.amount + (totals[tally.key].amount if tally.key in totals else 0)
            if tally.ceiling is not None and total > tally.ceiling:
                return False
            totals[tally.key] = Tally(tally.key, total, tally.expires_at_ms)
        self.totals = totals
        self.records.update((record.key, record) for record in change.put)
        for key in change.delete:
            self.records.pop(key, None)
        return True

    def _rows(self) -> list[Record | Tally]:
        return [*self.records.values(), *self.totals.values()]

    def _wakes(self, skip: frozenset[str]) -> list[int]:
        return sorted(
            record.wake_at_ms
            for record in self.records.values()
            if record.wake_at_ms is not None and record.lane not in skip
        )

    def _check_waking(
        self, found: Sequence[Record], wakes_ms: list[int], skip: frozenset[str]
    ) -> None:
        """Ties come in any order, so only the times are fixed."""
        assert [record.wake_at_ms for record in found] == wakes_ms
        assert len(set(found)) == len(found)
        assert set(found) <= {row for row in self.records.values() if row.lane not in skip}


def _between(
    among: Iterable[Key], partition: str, after: str | None, before: str | None
) -> list[Key]:
    return [
        key
        for key in among
        if key[0] == partition
        and (after is None or after.encode() < key[1].encode())
        and (before is None or key[1].encode() < before.encode())
    ]
