"""Which changes of a batch apply, and what they come to. Pure, and the same for every store."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentcron.core.ports.store import Change, Key, Record, Tally


class Verdict(NamedTuple):
    """The net effect of a batch. Each key is written once, so the writes need no order."""

    applied: list[bool]
    put: list[Record]
    delete: list[Key]
    add: list[Tally]


def expected_keys(changes: Sequence[Change]) -> set[Key]:
    """The records whose versions `judge` needs."""
    return {key for change in changes for key in change.expect}


def capped_keys(changes: Sequence[Change]) -> set[Key]:
    """The tallies whose totals `judge` needs."""
    return {tally.key for change in changes for tally in change.add if tally.ceiling is not None}


def judge(
    changes: Sequence[Change], versions: Mapping[Key, str], totals: Mapping[Key, int]
) -> Verdict:
    """Try the changes in order against the stored `versions` and `totals`, which omit the absent.

    The caller keeps other writers away from those keys until it has written the verdict.
    """
    applied: list[bool] = []
    current: dict[Key, str | None] = dict(versions)
    written: dict[Key, Record | None] = {}
    added: dict[Key, int] = {}
    expiries: dict[Key, int | None] = {}

    def holds(change: Change) -> bool:
        for key, version in change.expect.items():
            if current.get(key) != version:
                return False
        for key, amount, _, ceiling in change.add:
            if ceiling is not None and totals.get(key, 0) + added.get(key, 0) + amount > ceiling:
                return False
        return True

    for change in changes:
        applied.append(holds(change))
        if not applied[-1]:
            continue
        for record in change.put:
            current[record.key] = record.version
            written[record.key] = record
        for key in change.delete:
            current[key] = written[key] = None
        for key, amount, expires_at_ms, _ in change.add:
            added[key] = added.get(key, 0) + amount
            expiries[key] = expires_at_ms

    return Verdict(
        applied,
        put=[record for record in written.values() if record is not None],
        delete=[key for key, record in written.items() if record is None],
        add=[Tally(key, amount, expiries[key]) for key, amount in added.items()],
    )
