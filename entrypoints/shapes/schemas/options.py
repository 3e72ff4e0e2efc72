"""What jobs and named schedules can both opt into."""

from typing import get_args

from agentcron.core.jobs.options import RANGES, Overlap
from agentcron.core.schedules.days_off import MAX_SKIP_DATES
from agentcron.entrypoints.shapes.schemas.fields import Choice, Flag, Items, Schema, Text, Whole


class OptionsInput(Schema):
    starts_at = Text(64, allow_none=True, doc="No occurrence before this ISO 8601 time.")
    ends_at = Text(64, allow_none=True, doc="None after this.")
    jitter_sec = Whole(RANGES["jitter_sec"], doc="Fire later, by a fixed offset of up to this.")
    steerable = Flag(doc='A 2xx reply may hold {"cronjob": {next_in_sec|next_at|stop, note}}.')
    max_runs_per_day = Whole(
        RANGES["max_runs_per_day"], allow_none=True, doc="Most runs in any 24 hours."
    )
    completion_timeout_sec = Whole(
        RANGES["completion_timeout_sec"],
        allow_none=True,
        doc="Answer 202, then POST {status} to complete_url within this.",
    )
    overlap = Choice(
        get_args(Overlap),
        allow_none=True,
        doc="If a run is under way. Default skip for recurring long work or inboxes, else allow.",
    )


class QuietInput(Schema):
    """What rules a job's occurrences out, in its schedule's zone."""

    active_hours = Text(100, allow_none=True, doc="As in 09:00-18:00.")
    skip_holidays = Text(64, allow_none=True, doc="As in US or DE-BY.")
    skip_dates = Items(Text(64), MAX_SKIP_DATES, allow_none=True, doc="YYYY-MM-DD or FIRST..LAST.")
