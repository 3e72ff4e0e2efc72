"""The filter of the page of runs, as its form has it."""

from collections.abc import Sequence
from typing import NamedTuple

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import DAY_MS, HOUR_MS, MINUTE_MS
from agentcron.core.console.activity import WORTH_SEEING, RunFilter
from agentcron.core.listing.run_index import Outcome
from agentcron.core.schedules.local_times import parse_local_time
from agentcron.core.schedules.zones import canonical_zone
from agentcron.entrypoints.console.forms import Fields

PERIODS: dict[str, tuple[str, int | None]] = {
    "1h": ("Last hour", HOUR_MS),
    "12h": ("Last 12 hours", 12 * HOUR_MS),
    "": ("Last 24 hours", DAY_MS),
    "7d": ("Last 7 days", 7 * DAY_MS),
    "all": ("Any time", None),
}
OUTCOMES: dict[str, tuple[str, Sequence[Outcome]]] = {
    "": ("Any", WORTH_SEEING),
    "succeeded": ("Succeeded", ["succeeded"]),
    "failed": ("Failed", ["failed", "superseded"]),
    "missed": ("Missed", ["missed"]),
    "open": ("Under way", ["pending"]),
    "cancelled": ("Cancelled", ["cancelled"]),
    "unchanged": ("Checked, no change", ["unchanged"]),
}


class Typed(NamedTuple):
    """`since` and `until` take the place of `period`."""

    period: str
    outcome: str
    label: str
    target: str
    since: str
    until: str
    zone: str
    job: str

    @classmethod
    def read(cls, query: Fields) -> "Typed":
        return cls(*map(query.text, cls._fields))

    def pairs(self, **changes: str) -> list[tuple[str, str]]:
        """As a query."""
        return [(name, text) for name, text in (self._asdict() | changes).items() if text]

    def checked_zone(self) -> str:
        return canonical_zone(self.zone or "UTC", "The time zone")

    def as_filter(self, now_ms: int) -> RunFilter:
        if self.period not in PERIODS or self.outcome not in OUTCOMES:
            raise invalid("filter", "Choose the time and the outcome from their lists.")
        name, has_sign, value = self.label.partition("=")
        if self.label and not (has_sign and name):
            raise invalid("label", "Write the label as name=value, as in customer=42.")
        label = (name.strip(), value.strip()) if self.label else None
        outcomes = OUTCOMES[self.outcome][1]
        return RunFilter(outcomes, *self._span_ms(now_ms), label, self.target.lower(), self.job)

    def _span_ms(self, now_ms: int) -> tuple[int | None, int | None]:
        if not (self.since or self.until):
            span_ms = PERIODS[self.period][1]
            return span_ms and now_ms - span_ms, None
        zone = self.checked_zone()
        since_ms = parse_local_time(self.since, zone, "From") if self.since else None
        # The form has no seconds, so its last minute counts whole.
        until_ms = parse_local_time(self.until, zone, "To") + MINUTE_MS - 1 if self.until else None
        if since_ms is not None and until_ms is not None and until_ms < since_ms:
            raise invalid("until", "To must not come before From.")
        return since_ms, until_ms
