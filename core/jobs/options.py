"""What a job or a named schedule may opt into: bounds, jitter, steering and long work."""

import zlib
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, SECOND_MS, parse_instant
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.schedule import HORIZON_DAYS, Schedule

Overlap = Literal["skip", "allow"]
Delivery = Literal["webhook", "inbox"]

RANGES = {
    "jitter_sec": range(3600 + 1),
    "max_runs_per_day": range(1, 1440 + 1),
    "completion_timeout_sec": range(1, 86_400 + 1),
}


class Options(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    starts_at_ms: int | None = None
    ends_at_ms: int | None = None
    jitter_sec: int = 0
    quiet: Quiet | None = None
    steerable: bool = False
    max_runs_per_day: int | None = None
    completion_timeout_sec: int | None = None
    overlap: Overlap | None = None
    """None is `skip` for work that can outlast a request, and `allow` for the rest."""

    @property
    def bounds(self) -> tuple[int | None, int | None, int, Quiet | None]:
        """The options that move occurrences."""
        return self.starts_at_ms, self.ends_at_ms, self.jitter_sec, self.quiet

    def offset_ms(self, job_id: str, schedule: Schedule) -> int:
        """The job's own share of the jitter, which never changes."""
        offset_ms = zlib.crc32(job_id.encode()) % (self.jitter_sec + 1) * SECOND_MS
        return self.quiet.fitted_offset_ms(schedule, offset_ms) if self.quiet else offset_ms

    def after_quiet_ms(self, at_ms: int) -> int:
        """The instant itself or, if it is quiet, the end of that."""
        if self.quiet is None:
            return at_ms
        return self.quiet.opens_at_ms(at_ms) or at_ms + HORIZON_DAYS * DAY_MS

    def earliest_ms(self, at_ms: int) -> int:
        """Where an occurrence goes that a reply has asked for at this instant."""
        return self.after_quiet_ms(max(at_ms, self.starts_at_ms or 0))

    def held_until_ms(self, scheduled_at_ms: int, now_ms: int) -> int | None:
        """When a late run may go out, if now is quiet. One that is just on its way is not held."""
        if self.quiet is None or now_ms - scheduled_at_ms < MINUTE_MS:
            return None
        open_ms = self.after_quiet_ms(now_ms)
        return open_ms if open_ms > now_ms else None


NO_OPTIONS = Options()


def read_options(fields: Mapping[str, Any], current: Options = NO_OPTIONS) -> Options:
    """The `current` options, changed by those that a request gives."""
    changes = {name: fields[name] for name in Options.__struct_fields__ if name in fields}
    for name in ("starts_at", "ends_at"):
        if name in fields:
            changes[f"{name}_ms"] = fields[name] and parse_instant(
                fields[name], name, round_down=name == "ends_at"
            )
    options = replace(current, **changes)
    if options.ends_at_ms is not None and options.ends_at_ms < (options.starts_at_ms or 1):
        raise invalid("ends_at", "ends_at must come after starts_at.")
    # The shared default is left out of the record, and marks a job that needs no adjusting.
    return NO_OPTIONS if options == NO_OPTIONS else options


def no_occurrence() -> Refusal:
    return invalid("ends_at", "The schedule has no occurrence left between starts_at and ends_at.")
