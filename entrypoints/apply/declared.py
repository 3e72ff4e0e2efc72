"""What a file declares, in the form in which the service would show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agentcron.core.agents.timing_fields import read_timing
from agentcron.core.base import json_text
from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.options import NO_OPTIONS, read_options
from agentcron.core.jobs.ownership import Named
from agentcron.core.jobs.settings import DEFAULTS, read_settings
from agentcron.core.schedules.schedule import Never, Once, Schedule
from agentcron.core.watches.json_values import check_pointer
from agentcron.entrypoints.client.inputs import OutgoingAuth
from agentcron.entrypoints.shapes.schemas.jobs import AttemptSettings
from agentcron.entrypoints.shapes.views.options import options_view

OPTION_DEFAULTS: dict[str, Any] = {
    name: getattr(DEFAULTS, name, getattr(NO_OPTIONS, name, None))
    for name in AttemptSettings().fields
}
"""The service shows a schedule's option only where it differs from this."""


@dataclass(frozen=True)
class DeclaredSchedule:
    key: str
    fields: dict[str, Any]
    """Every field, as the service would show it."""
    timing: Schedule
    delay_sec: int | None

    def resolved(self, run_at: str | None, now_ms: int) -> "DeclaredSchedule":
        """The schedule with its delay settled. That counts once, so a timer keeps its `run_at`."""
        if self.delay_sec is None:
            return self
        timing = {"run_at": run_at, "delay_sec": None if run_at else self.delay_sec}
        return declared_schedule(self.key, self.fields | timing, now_ms)

    def request(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields as they are sent. A delay stays one, so that it counts from the write."""
        if "retry_max_attempts" in fields:  # Alone, it would turn the other off.
            fields = fields | {"retry_away_sec": self.fields["retry_away_sec"]}
        if self.delay_sec is None or "run_at" not in fields:
            return fields
        return fields | {"run_at": None, "delay_sec": self.delay_sec}


@dataclass(frozen=True)
class DeclaredWebhook:
    origin: str
    url: str = field(repr=False)
    outgoing_auth: OutgoingAuth | None = field(repr=False)


@dataclass(frozen=True)
class DeclaredAgent:
    name: str
    team_id: str | None
    is_active: bool
    settings: dict[str, Any]
    """Every setting. Those that the file leaves out have their defaults."""
    left_out: set[str]
    inbox: bool
    webhook: DeclaredWebhook | None
    schedules: list[DeclaredSchedule]

    @property
    def subject(self) -> tuple[str, str, str]:
        """How the subject of each of its parts begins."""
        return "agent", self.team_id or "", self.name


def declared_schedule(key: str, given: Mapping[str, Any], now_ms: int) -> DeclaredSchedule:
    named = Named("", key, key, None, None, "UTC", enabled=True, revision=0)
    timing = read_timing(named, Never(), given, now_ms)
    fields = {
        "name": given.get("name", named.name),
        "instruction": given.get("instruction", ""),
        "kind": "once" if isinstance(timing, Once) else "recurring",
        "expression": named.expression,
        "timezone": named.timezone,
        "run_at": format_instant(timing.run_at_ms) if isinstance(timing, Once) else None,
        "enabled": given.get("enabled", named.enabled),
        **{name: given.get(name, default) for name, default in OPTION_DEFAULTS.items()},
        "retry_away_sec": read_settings(given, DEFAULTS).retry_away_sec,
        **options_view(read_options(given)),
        "watch": _watch(given["watch"]) if given.get("watch") else None,
    }
    return DeclaredSchedule(key, fields, timing, given.get("delay_sec"))


def _watch(given: Mapping[str, Any]) -> dict[str, Any]:
    watch = {"parameters": {}, "select": "", **given}
    check_pointer(watch["select"])
    json_text.check(watch)
    return watch | {"integration_id": watch["integration_id"].lower()}
