"""Counts since the deployment began. They only rise, and every process adds to the same ones."""

from bisect import bisect_left
from dataclasses import dataclass

from agentcron.core.jobs.events import AttemptEnded, RunArrived, RunEnded
from agentcron.core.jobs.runs import AttemptOutcome, RunStatus
from agentcron.core.ports.store import Tally
from agentcron.core.storage.transaction import Transaction

DELAY_BOUNDS_MS = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000)

_PARTITION = "totals"


@dataclass(frozen=True)
class Totals:
    _amounts: dict[str, int]

    def runs(self, status: RunStatus) -> int:
        return self._amounts.get(f"runs/{status}", 0)

    def attempts(self, outcome: AttemptOutcome) -> int:
        return self._amounts.get(f"attempts/{outcome}", 0)

    @property
    def delays(self) -> list[int]:
        """How many fell within each bound but not the one before, and then beyond the last."""
        return [self._amounts.get(f"delays/{n}", 0) for n in range(len(DELAY_BOUNDS_MS) + 1)]

    @property
    def delay_sum_ms(self) -> int:
        return self._amounts.get("delay-sum", 0)


def read_totals(tx: Transaction) -> Totals:
    return Totals(tx.tallies(_PARTITION))


def count_ending(tx: Transaction, event: RunEnded) -> None:
    tx.add(Tally((_PARTITION, f"runs/{event.run.status}"), 1))


def count_attempt(tx: Transaction, event: AttemptEnded) -> None:
    tx.add(Tally((_PARTITION, f"attempts/{event.outcome}"), 1))


def count_delay(tx: Transaction, event: RunArrived) -> None:
    tx.add(Tally((_PARTITION, f"delays/{bisect_left(DELAY_BOUNDS_MS, event.delay_ms)}"), 1))
    tx.add(Tally((_PARTITION, "delay-sum"), event.delay_ms))
