"""A plan is a list of steps. Each can be run again, whether or not an earlier try landed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agentcron.core.agents.limits import Usage
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import Never, Schedule
from agentcron.entrypoints.client.agents import Agent

OCCURRENCES_SHOWN = 3

Verb = Literal["create", "change", "remove", "keep", "note"]


@dataclass(frozen=True)
class Step:
    verb: Verb
    subject: str
    detail: str = ""
    write: Callable[[Agent], object] | None = None
    growth: Usage = field(default_factory=Usage)
    forecast: Sequence[str] = ()
    writes_secret: bool = False

    def __str__(self) -> str:
        return f"{self.verb:6} {self.subject}" + (f": {self.detail}" if self.detail else "")


def forecast(timing: Schedule, after_ms: int) -> list[str]:
    if isinstance(timing, Never):
        return []
    shown = preview(timing, after_ms=after_ms, count=OCCURRENCES_SHOWN)
    upcoming = ", ".join(occurrence.local for occurrence in shown.occurrences)
    warnings = [f"warning: {warning}" for warning in shown.warnings]
    return [shown.description, f"next: {upcoming or 'overdue'}", *warnings]
