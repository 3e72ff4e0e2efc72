"""Setting a named schedule by its key alone, for a caller that keeps no id or ETag."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from agentcron.core.access.authority import Caller
from agentcron.core.agents import schedules, watch_fields
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.timing_fields import read_timing
from agentcron.core.jobs.job import Job
from agentcron.core.schedules.schedule import Once, same_timing
from agentcron.core.storage.transaction import Transaction


def set_schedule(tx: Transaction, caller: Caller, agent: Agent, fields: Mapping[str, Any]) -> Job:
    """Create the schedule with this key, or change the fields given.

    Repeating it changes nothing, so a timer that has fired stays fired. A new time arms it.
    """
    job = schedules.schedule_by_key(tx, agent, fields["schedule_key"])
    watch_fields.require_may_edit(caller, job, fields)
    if job is None:
        return schedules.create_schedule(tx, agent, fields)
    wanted = read_timing(replace(schedules.named_of(job)), job.spec.schedule, fields, tx.now_ms)
    if isinstance(job.spec.schedule, Once) and not same_timing(wanted, job.spec.schedule):
        fields = {"enabled": True, **fields}
    schedules.update_schedule(tx, agent, job, fields)
    return job
