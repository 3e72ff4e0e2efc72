"""Judging a batch before reading anything, so that a commit usually takes one round trip.

The guess is that records are as the changes expect, and that tallies are at zero. Guards say under
which stored values the verdict would be the same, and the server writes it only if they hold.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from agentcron.adapters.storage.batch import Verdict, capped_keys, judge
from agentcron.core.ports.store import Change, Key


class Guess:
    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes = changes
        self._expected = [pair for change in changes for pair in change.expect.items()]
        self.capped = capped_keys(changes)
        # Of several expectations, the first is the one that meets the stored record.
        self._versions = dict(reversed(self._expected))
        self._totals: dict[Key, int] = {}

    def verdict(self) -> Verdict:
        present = {key: version for key, version in self._versions.items() if version is not None}
        return judge(self._changes, present, self._totals)

    def version_guards(self) -> list[tuple[str, str, str | None, bool]]:
        """A key, a version, and whether the record must have that version or must not."""
        return [(*key, version, self._versions[key] == version) for key, version in self._expected]

    def total_guards(self, applied: Sequence[bool]) -> list[tuple[str, str, int, bool, int]]:
        """A key, a bound, whether the total must be within it or above, and what the batch adds.

        Bounds and not exact totals, so that writers who share a tally do not make each other retry.
        """
        guards = []
        added: Counter[Key] = Counter()
        for change, is_applied in zip(self._changes, applied, strict=True):
            for key, amount, _, ceiling in change.add:
                if ceiling is not None:
                    bound = ceiling - added[key] - amount
                    guards.append((key, bound, self._totals.get(key, 0) <= bound))
                if is_applied and key in self.capped:
                    added[key] += amount
        return [(*key, bound, is_within, added[key]) for key, bound, is_within in guards]

    def correct(
        self,
        versions: Iterable[tuple[str, str, str | None]],
        totals: Iterable[tuple[str, str, int]],
    ) -> None:
        for partition, sort_key, version in versions:
            self._versions[partition, sort_key] = version
        for partition, sort_key, total in totals:
            self._totals[partition, sort_key] = total
