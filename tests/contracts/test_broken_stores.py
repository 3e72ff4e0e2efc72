"""Stores with one subtle fault each. The same tests pass the memory store that they are made of."""

import threading
import time

import pytest
from hypothesis import Phase, settings

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.contracts import StoreContract
from agentcron.contracts.store_races import RACERS, TIMEOUT_SEC, in_processes, in_threads
from agentcron.core.ports.store import Change


class Rewrites(MemoryStore):
    """Commits what `rewrite` makes of each change."""

    def commit(self, changes):
        return super().commit([self.rewrite(change) for change in changes])


class TakesAbsentForAnyVersion(Rewrites):
    def rewrite(self, change):
        return change._replace(expect={k: v for k, v in change.expect.items() if v is not None})


class StopsShortOfTheCeiling(Rewrites):
    def rewrite(self, change):
        return change._replace(
            add=[t._replace(ceiling=t.ceiling and t.ceiling - 1) for t in change.add]
        )


class KeepsTalliesAsFloats(Rewrites):
    def rewrite(self, change):
        return change._replace(
            add=[t._replace(amount=int(float(f"{t.amount:.14g}"))) for t in change.add]
        )


class CutsLongBodies(Rewrites):
    def rewrite(self, change):
        return change._replace(put=[r._replace(body=r.body[:65_535]) for r in change.put])


class TakesWakeTimeZeroForNone(Rewrites):
    def rewrite(self, change):
        return change._replace(
            put=[r._replace(wake_at_ms=r.wake_at_ms or None) for r in change.put]
        )


class CountsForFailedChanges(MemoryStore):
    def commit(self, changes):
        applied = super().commit(changes)
        super().commit(
            [Change(add=c.add) for c, ok in zip(changes, applied, strict=True) if not ok]
        )
        return applied


class OrdersByUtf16(MemoryStore):
    def scan(self, partition, *, reverse=False, **bounds):
        found = super().scan(partition, reverse=reverse, **bounds)
        return sorted(found, key=lambda r: r.key[1].encode("utf-16-be"), reverse=reverse)


class TakesAnEmptyBoundForNone(MemoryStore):
    def scan(self, partition, *, after=None, **others):
        return super().scan(partition, after=after or None, **others)


class LimitsBeforeReversing(MemoryStore):
    def scan(self, partition, *, reverse=False, **others):
        return super().scan(partition, **others)[:: -1 if reverse else 1]


class ReadsOnlyAThousandKeys(MemoryStore):
    def get(self, keys):
        return super().get(list(keys)[:1000])


class ReturnsClaimsAsTheyBecame(MemoryStore):
    def claim(self, **options):
        return [r._replace(wake_at_ms=options["until_ms"]) for r in super().claim(**options)]


class ClaimsFromSkippedLanes(MemoryStore):
    def claim(self, *, skip_lanes=(), **options):
        return super().claim(**options)


class SweepsAMillisecondLate(MemoryStore):
    def sweep(self, *, now_ms, limit):
        return super().sweep(now_ms=now_ms - 1, limit=limit)


class ExpiresByItself(MemoryStore):
    def get(self, keys):
        self.sweep(now_ms=time.time_ns() // 1_000_000, limit=99)
        return super().get(keys)


class Racy(MemoryStore):
    """Right for one caller. Racers are held in its first gap, so that they always meet there."""

    def __init__(self):
        super().__init__()
        self._gap = threading.Barrier(RACERS)
        self._owner = threading.current_thread()
        self._have_met = False

    def gap(self):
        if not self._have_met and threading.current_thread() is not self._owner:
            place = self._gap.wait(TIMEOUT_SEC)
            self._have_met = True
            return place
        return None


class ChecksVersionsBeforeItLocks(Racy):
    def commit(self, changes):
        (change,) = changes
        holds = super().commit([Change(change.expect)])[0]
        self.gap()
        return super().commit([change._replace(expect={})]) if holds else [False]


class LocksNoAbsentKey(Racy):
    def commit(self, changes):
        (change,) = changes
        holds = super().commit([Change(change.expect)])[0]
        self.gap()
        locked = {k: v for k, v in change.expect.items() if self.locks(v)}
        return super().commit([change._replace(expect=locked)]) if holds else [False]

    def locks(self, version):
        return version is not None


class LocksOnlyAbsentKeys(LocksNoAbsentKey):
    def locks(self, version):
        return version is None


class LetsGoOfExpectedKeysEarly(Racy):
    """What has passed its check lands only after the next read."""

    def __init__(self):
        super().__init__()
        self._has_read = threading.Event()

    def commit(self, changes):
        (change,) = changes
        holds = super().commit([Change(change.expect)])[0]
        self.gap()
        if change.expect:
            self._has_read.wait(TIMEOUT_SEC)
        return super().commit([change._replace(expect={})]) if holds else [False]

    def tallies(self, partition):
        found = super().tallies(partition)
        self._has_read.set()
        return found


class ChecksCeilingsBeforeItLocks(Racy):
    def commit(self, changes):
        (change,) = changes
        tally, *others = change.add
        total = self.tallies(tally.key[0]).get(tally.key, 0)
        self.gap()
        if total + tally.amount > tally.ceiling:
            return [False]
        return super().commit([change._replace(add=[tally._replace(ceiling=None), *others])])


class ClaimsInTwoSteps(Racy):
    def claim(self, *, due_by_ms, until_ms, limit):
        due = [r for r in self.upcoming(limit=limit) if r.wake_at_ms <= due_by_ms]
        self.gap()
        self.commit([Change(put=[r._replace(wake_at_ms=until_ms) for r in due])])
        return due


class ReadsInTwoSteps(Racy):
    def __init__(self):
        super().__init__()
        self._read_again = threading.Event()

    def get(self, keys):
        first, *rest = keys
        found = dict(super().get([first]))
        if self.gap() == 0:
            self._read_again.wait(TIMEOUT_SEC)
        return found | super().get(rest)

    def commit(self, changes):
        applied = super().commit(changes)
        if self._have_met:
            self._read_again.set()
        return applied


class IsCopiedByAFork(MemoryStore):
    pass


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (TakesAbsentForAnyVersion, StoreContract.test_each_change_sees_those_before_it),
        (StopsShortOfTheCeiling, StoreContract.test_each_change_sees_those_before_it),
        (CountsForFailedChanges, StoreContract.test_each_change_sees_those_before_it),
        (KeepsTalliesAsFloats, StoreContract.test_large_values_are_exact),
        (CutsLongBodies, StoreContract.test_large_values_are_exact),
        (ReadsOnlyAThousandKeys, StoreContract.test_large_batches),
        (OrdersByUtf16, StoreContract.test_odd_text_is_kept_apart_and_ordered_by_its_bytes),
        (
            TakesAnEmptyBoundForNone,
            StoreContract.test_odd_text_is_kept_apart_and_ordered_by_its_bytes,
        ),
        (
            ReturnsClaimsAsTheyBecame,
            StoreContract.test_a_claim_moves_only_the_wake_time_of_what_is_due,
        ),
        (
            ClaimsFromSkippedLanes,
            StoreContract.test_a_claim_moves_only_the_wake_time_of_what_is_due,
        ),
        (LimitsBeforeReversing, StoreContract.test_a_limit_counts_from_where_the_scan_starts),
        (
            SweepsAMillisecondLate,
            StoreContract.test_rows_stay_until_a_sweep_at_or_after_their_expiry,
        ),
        (ExpiresByItself, StoreContract.test_rows_stay_until_a_sweep_at_or_after_their_expiry),
    ],
)
def test_a_wrong_answer_is_caught(broken, test):
    with pytest.raises(AssertionError):
        test(None, broken())


@pytest.mark.parametrize(
    ("broken", "test", "race"),
    [
        (ChecksVersionsBeforeItLocks, StoreContract.test_no_update_is_lost, in_threads),
        (ChecksVersionsBeforeItLocks, StoreContract.test_one_insert_of_a_key_wins, in_threads),
        (
            LocksNoAbsentKey,
            StoreContract.test_absent_keys_that_are_only_expected_prevent_write_skew,
            in_threads,
        ),
        (
            LocksOnlyAbsentKeys,
            StoreContract.test_stored_keys_that_are_only_expected_prevent_write_skew,
            in_threads,
        ),
        (
            LetsGoOfExpectedKeysEarly,
            StoreContract.test_no_change_lands_after_a_write_to_a_key_that_it_expects,
            in_threads,
        ),
        (
            ChecksCeilingsBeforeItLocks,
            StoreContract.test_a_ceiling_prevents_write_skew_with_adds_that_have_none,
            in_threads,
        ),
        (ChecksCeilingsBeforeItLocks, StoreContract.test_no_race_passes_a_ceiling, in_threads),
        (ClaimsInTwoSteps, StoreContract.test_concurrent_claims_get_different_records, in_threads),
        (ReadsInTwoSteps, StoreContract.test_a_read_never_sees_half_a_change, in_threads),
        (IsCopiedByAFork, StoreContract.test_no_update_is_lost, in_processes),
    ],
)
def test_a_race_is_caught(broken, test, race):
    with pytest.raises(AssertionError):
        test(None, broken(), race)


@pytest.mark.parametrize(
    "broken", [TakesWakeTimeZeroForNone, TakesAbsentForAnyVersion, ReturnsClaimsAsTheyBecame]
)
def test_the_model_finds_a_fault_by_itself(broken):
    class Suite(StoreContract):
        model_settings = settings(
            StoreContract.model_settings, phases=[Phase.generate], report_multiple_bugs=False
        )
        make_store = broken

    with pytest.raises(AssertionError):
        Suite().test_it_agrees_with_the_model()
