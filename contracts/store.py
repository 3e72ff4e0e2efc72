"""What every store must do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import ClassVar

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from agentcron.contracts.store_model import ODD_TEXTS, StoreMachine
from agentcron.contracts.store_races import (
    RACERS,
    TIMEOUT_SEC,
    Race,
    in_processes,
    in_threads,
    new_barrier,
)
from agentcron.core.ports.store import Change, Key, Record, Store, Tally

ROUNDS = 25
LARGE = 10_000
TABLES = "abcdef"
SEATS = 500


class StoreContract(ABC):
    """Subclass this under a name that pytest collects, and supply `make_store`."""

    shared_between_processes: ClassVar[bool] = True
    """False for a store of which a forked child gets its own copy."""

    model_settings: ClassVar[settings] = settings(
        max_examples=40,
        stateful_step_count=30,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    """How long Hypothesis searches for a difference from the model."""

    @abstractmethod
    def make_store(self) -> Store:
        """An empty store. A test may ask for many, and closes each before it asks for the next."""

    @pytest.fixture
    def store(self) -> Iterator[Store]:
        store = self.make_store()
        yield store
        store.close()

    @pytest.fixture(params=[in_threads, in_processes])
    def race(self, request: pytest.FixtureRequest) -> Race:
        if request.param is in_processes and not self.shared_between_processes:
            pytest.skip("This store is not shared between processes.")
        race: Race = request.param
        return race

    def test_it_agrees_with_the_model(self) -> None:
        make_store = self.make_store

        class Machine(StoreMachine):
            def __init__(self) -> None:
                super().__init__(make_store())

        run_state_machine_as_test(Machine, settings=self.model_settings)

    def test_odd_text_is_kept_apart_and_ordered_by_its_bytes(self, store: Store) -> None:
        texts = sorted(ODD_TEXTS, key=str.encode)
        records = {(a, b): Record((a, b), a, b, lane=b) for a in texts for b in texts}
        store.commit([Change(put=[row], add=[Tally(row.key, 1)]) for row in records.values()])
        assert dict(store.get(list(records))) == records
        for index, text in enumerate(texts):
            row = [records[text, sort_key] for sort_key in texts]
            assert list(store.scan(text, limit=99)) == row
            assert list(store.scan(text, after=text, limit=99)) == row[index + 1 :]
            assert list(store.scan(text, before=text, limit=99, reverse=True)) == row[:index][::-1]
            assert set(store.tallies(text, after=text)) == {r.key for r in row[index + 1 :]}
            assert set(store.tallies(text, before=text)) == {r.key for r in row[:index]}

    def test_each_change_sees_those_before_it(self, store: Store) -> None:
        key = ("p", "k")
        script = [
            (Change({key: None}, put=[Record(key, "1", "")], add=[Tally(key, 2, 5)]), True),
            (Change({key: None}, add=[Tally(key, 50)]), False),
            (Change({key: "1"}, delete=[key], add=[Tally(key, 2, ceiling=3)]), False),
            (Change({key: "1"}, delete=[key], add=[Tally(key, 1, ceiling=3)]), True),
            (Change({key: "1"}), False),
            (Change({key: None}, put=[Record(key, "2", "")], add=[Tally(key, -3, 4)]), True),
        ]
        assert list(store.commit([change for change, _ in script])) == [ok for _, ok in script]
        assert set(store.dump()) == {Record(key, "2", ""), Tally(key, 0, 4)}

    def test_a_limit_counts_from_where_the_scan_starts(self, store: Store) -> None:
        a, b, c = (Record(("p", name), "v", "") for name in "abc")
        store.commit([Change(put=[b, c, a])])
        assert list(store.scan("p", limit=2)) == [a, b]
        assert list(store.scan("p", limit=2, reverse=True)) == [c, b]

    def test_a_claim_moves_only_the_wake_time_of_what_is_due(self, store: Store) -> None:
        skipped, due, later = (Record(("p", str(n)), "v", "", n, str(n)) for n in (1, 2, 3))
        store.commit([Change(put=[later, due, skipped])])
        assert list(store.claim(due_by_ms=2, until_ms=9, limit=9, skip_lanes=["1"])) == [due]
        assert list(store.upcoming(limit=9)) == [skipped, later, due._replace(wake_at_ms=9)]

    def test_rows_stay_until_a_sweep_at_or_after_their_expiry(self, store: Store) -> None:
        record = Record(("p", "k"), "v", "", wake_at_ms=1, expires_at_ms=5)
        store.commit([Change(put=[record], add=[Tally(record.key, 1, expires_at_ms=5)])])
        assert store.sweep(now_ms=4, limit=9) == 0
        assert dict(store.get([record.key])) == {record.key: record}
        assert [store.sweep(now_ms=5, limit=1) for _ in range(3)] == [1, 1, 0]
        assert list(store.upcoming(limit=9)) == []

    def test_large_values_are_exact(self, store: Store) -> None:
        record = Record(("p", "k" * 500), "v", "\U0001f600x" * 200_000)
        tally = Tally(record.key, 2**53 - 1)
        assert all(store.commit([Change(put=[record], add=[tally])]))
        assert set(store.dump()) == {record, tally}

    def test_a_dump_passes_over_no_record_that_is_rewritten_meanwhile(self, store: Store) -> None:
        records = [Record(("p", f"{n:03}"), "1", "") for n in range(500)]
        store.commit([Change(put=records)])
        seen = []
        for row in store.dump():
            seen.append(row.key)
            if len(seen) % 100 == 0:
                rewritten = [record._replace(version=str(len(seen))) for record in records]
                store.commit([Change(put=[*rewritten, Record(("new", str(len(seen))), "1", "")])])
        assert sorted(key for key in seen if key[0] == "p") == [record.key for record in records]

    def test_large_batches(self, store: Store) -> None:
        records = [Record(("p", f"{n:05}"), "v", "", n, str(n % 50), 1) for n in range(LARGE)]
        keys = [record.key for record in records]
        inserts = [Change({r.key: None}, [r], add=[Tally(r.key, 1, 1, 1)]) for r in records]
        assert list(store.commit(inserts)) == [True] * LARGE
        assert dict(store.get(keys)) == dict(zip(keys, records, strict=True))
        assert list(store.scan("p", limit=LARGE)) == records
        assert dict(store.tallies("p")) == dict.fromkeys(keys, 1)
        assert sum(1 for _ in store.dump()) == 2 * LARGE
        assert list(store.claim(due_by_ms=LARGE, until_ms=LARGE + 1, limit=LARGE)) == records
        assert all(store.commit([Change(dict.fromkeys(keys, "v"), delete=keys[1:])]))
        assert store.sweep(now_ms=1, limit=2 * LARGE) == LARGE + 1
        assert list(store.dump()) == []

    def test_no_update_is_lost(self, store: Store, race: Race) -> None:
        key = ("p", "counter")
        store.commit([Change(put=[Record(key, "0", "")])])

        def count(_: int) -> None:
            wins = 0
            while wins < ROUNDS:
                old = store.get([key])[key].version
                new = Record(key, str(int(old) + 1), "")
                wins += store.commit([Change({key: old}, [new], add=[Tally(key, 1)])])[0]

        race(count)
        assert int(store.get([key])[key].version) == RACERS * ROUNDS
        assert dict(store.tallies("p")) == {key: RACERS * ROUNDS}

    def test_one_insert_of_a_key_wins(self, store: Store, race: Race) -> None:
        def insert(racer: int) -> list[Record]:
            mine = [Record(("p", str(n)), str(racer), "") for n in range(ROUNDS)]
            return [r for r in mine if store.commit([Change({r.key: None}, [r])])[0]]

        winners = list(chain(*race(insert)))
        assert len(winners) == ROUNDS
        assert set(winners) == set(store.dump())

    def test_absent_keys_that_are_only_expected_prevent_write_skew(
        self, store: Store, race: Race
    ) -> None:
        def arrive_if_alone(table: str, racer: int) -> Change:
            mine, others = _places(table, racer)
            return Change(dict.fromkeys(others), [Record(mine, "here", "")])

        _check_that_one_wins_each_table(store, race, arrive_if_alone)

    def test_stored_keys_that_are_only_expected_prevent_write_skew(
        self, store: Store, race: Race
    ) -> None:
        everyone = [Record((table, str(n)), "here", "") for table in TABLES for n in range(RACERS)]
        store.commit([Change(put=everyone)])

        def leave_if_the_others_stay(table: str, racer: int) -> Change:
            mine, others = _places(table, racer)
            stay = dict.fromkeys(others, "here")
            if table in TABLES[::2]:
                return Change(stay, delete=[mine])
            return Change(stay, [Record(mine, "gone", "")])

        _check_that_one_wins_each_table(store, race, leave_if_the_others_stay)

    def test_a_ceiling_prevents_write_skew_with_adds_that_have_none(
        self, store: Store, race: Race
    ) -> None:
        def fill_the_others_if_empty(table: str, racer: int) -> Change:
            mine, others = _places(table, racer)
            return Change(add=[Tally(mine, 1, ceiling=1), *(Tally(key, 1) for key in others)])

        _check_that_one_wins_each_table(store, race, fill_the_others_if_empty)

    def test_no_change_lands_after_a_write_to_a_key_that_it_expects(
        self, store: Store, race: Race
    ) -> None:
        together = new_barrier(race)
        gates = {table: "open" if table in TABLES[::2] else None for table in TABLES}
        store.commit([Change(put=[Record((t, "gate"), v, "") for t, v in gates.items() if v])])

        def pass_or_close(racer: int) -> list[dict[Key, int]]:
            seen = []
            for table, version in gates.items():
                gate = (table, "gate")
                passing = Change({gate: version}, _seats(table, racer), add=[Tally(gate, 1)])
                together.wait(TIMEOUT_SEC)
                if racer:
                    store.commit([passing])
                else:
                    store.commit([passing._replace(expect={})])  # So that the others have begun.
                    store.commit([Change(put=[Record(gate, "closed", "")])])
                    seen.append(dict(store.tallies(table)))
            return seen

        assert race(pass_or_close)[0] == [dict(store.tallies(table)) for table in TABLES]

    def test_no_race_passes_a_ceiling(self, store: Store, race: Race) -> None:
        spends = [Change(add=[Tally(("p", str(n)), 1, ceiling=2)]) for n in range(ROUNDS)]
        wins = race(lambda _: sum(store.commit([spend])[0] for spend in spends))
        assert sum(wins) == 2 * ROUNDS
        assert list(store.tallies("p").values()) == [2] * ROUNDS

    def test_concurrent_claims_get_different_records(self, store: Store, race: Race) -> None:
        due = [Record(("p", str(n)), "v", "", n % 7, str(n % 3)) for n in range(12 * ROUNDS)]
        store.commit([Change(put=due)])

        def drain(_: int) -> list[Record]:
            mine: list[Record] = []
            while len(mine) <= len(due) and (
                claimed := store.claim(due_by_ms=7, until_ms=8, limit=3)
            ):
                mine += claimed
            return mine

        assert Counter(chain(*race(drain))) == Counter(due)

    def test_a_read_never_sees_half_a_change(self, store: Store, race: Race) -> None:
        keys = [(str(n), "") for n in range(20)]

        def write_and_read(racer: int) -> None:
            for n in range(ROUNDS):
                store.commit([Change(put=[Record(key, f"{racer}.{n}", "") for key in keys])])
                assert len({record.version for record in store.get(keys).values()}) == 1

        race(write_and_read)


def _places(table: str, racer: int) -> tuple[Key, list[Key]]:
    """The racer's key, and those of the others."""
    return (table, str(racer)), [(table, str(other)) for other in range(RACERS) if other != racer]


def _seats(table: str, racer: int) -> list[Record]:
    """Large commits that start together overlap on any store that lets them."""
    return [Record((table, f"seat {racer}.{n}"), "v", "") for n in range(SEATS)]


def _check_that_one_wins_each_table(
    store: Store, race: Race, change_for: Callable[[str, int], Change]
) -> None:
    """Each racer's change, once applied, must fail those of the others."""
    together = new_barrier(race)

    def try_each_table(racer: int) -> str:
        won = ""
        for table in TABLES:
            change = change_for(table, racer)
            change = change._replace(put=[*change.put, *_seats(table, racer)])
            together.wait(TIMEOUT_SEC)
            if store.commit([change])[0]:
                won += table
        return won

    assert sorted("".join(race(try_each_table))) == sorted(TABLES)
    seated = Counter(row.key[0] for row in store.dump() if row.key[1].startswith("seat"))
    assert seated == dict.fromkeys(TABLES, SEATS)
