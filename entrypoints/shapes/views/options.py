"""A job's options in a response. Only those in use are shown."""

from typing import TypedDict, cast

import msgspec

from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.options import Options, Overlap


class OptionsView(TypedDict, total=False):
    starts_at: str
    ends_at: str
    jitter_sec: int
    steerable: bool
    max_runs_per_day: int
    completion_timeout_sec: int
    overlap: Overlap


def options_view(options: Options) -> OptionsView:
    in_use = msgspec.to_builtins(options)
    in_use.pop("quiet", None)
    for name in ("starts_at", "ends_at"):
        if f"{name}_ms" in in_use:
            in_use[name] = format_instant(in_use.pop(f"{name}_ms"))
    return cast("OptionsView", in_use)
