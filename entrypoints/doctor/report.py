"""Findings, and the rule that a check which breaks is one more finding."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable

Check = Literal[
    "settings",
    "store",
    "durability",
    "key",
    "heartbeat",
    "clock",
    "zones",
    "alerts",
    "jobs",
    "service",
]
Level = Literal["ok", "skipped", "warning", "failure"]


class Finding(NamedTuple):
    check: Check
    level: Level
    message: str
    """For a warning or a failure: what is wrong, and then what to do."""


class Report:
    def __init__(self) -> None:
        self.findings: list[Finding] = []

    def add(self, check: Check, level: Level, message: str) -> None:
        self.findings.append(Finding(check, level, message))

    def count(self, level: Level) -> int:
        return sum(finding.level == level for finding in self.findings)

    def otherwise(self, check: Check, level: Level, message: str) -> None:
        """Add this only if the check has found nothing else."""
        if not any(finding.check == check for finding in self.findings):
            self.add(check, level, message)

    @contextmanager
    def checking(self, check: Check) -> Iterator[None]:
        try:
            yield
        except (CannotStart, StoreNeedsRepair) as problem:
            self.add(check, "failure", str(problem))
        except StoreUnavailable as problem:
            self.add(
                check,
                "failure",
                f"The store is unavailable ({problem}). Check AGENTCRON_STORE, and that the "
                "store is running and can be reached from here. If it is damaged, "
                "restore a backup.",
            )
        except Exception as problem:  # Its text could quote a secret.
            self.add(
                check,
                "failure",
                f"The check could not finish ({type(problem).__name__}). Run it as the service's "
                "user, with the service's settings. If the store is damaged, restore a backup.",
            )
