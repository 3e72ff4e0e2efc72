"""A plan is a list of steps. Each can be run again, whether or not an earlier try landed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agentcron.core.agents.limits import Usage
from agentcron.entrypoints.client.agents import Agent

Verb = Literal["create", "change", "remove", "keep", "note"]

Subject = tuple[str, ...]
"""Names one thing that a file can make, such as ("job", "standup")."""

WhyKept = Callable[..., str | None]
"""Takes the name of an agent's part that the file leaves out. None means that it is to go."""

MADE_ELSEWHERE = "It was made elsewhere, so --prune will leave it. --adopt makes it this file's."


@dataclass(frozen=True)
class Step:
    verb: Verb
    subject: str
    detail: str = ""
    write: Callable[[Agent], object] | None = None
    growth: Usage = field(default_factory=Usage)
    forecast: Sequence[str] = ()
    writes_secret: bool = False
    needs_gate: bool = False
    """The service refuses its write unless API_CONFIGURATION_ENABLED is set."""

    def __str__(self) -> str:
        return f"{self.verb:6} {self.subject}" + (f": {self.detail}" if self.detail else "")


class DirectStep(NamedTuple):
    """A step that concerns no agent: one for a target or a job."""

    step: Step
    write: Callable[[], object]


def note(subject: str, detail: str) -> DirectStep:
    return DirectStep(Step("note", subject, detail), lambda: None)
