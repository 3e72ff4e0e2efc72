"""What happens to a job, for whoever wants to know: statistics, alerts, the index and watches.

Observers hear an event at once, in the same transaction, so what they write is committed with its
cause or not at all. `core/assembly.py` says who hears what.
"""

from typing import NamedTuple

from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import Usage
from agentcron.core.jobs.runs import AttemptOutcome, Run


class JobSaved(NamedTuple):
    """The job is about to be written. An observer may still change it."""

    job: Job


class JobDisabled(NamedTuple):
    job: Job


class RunSaved(NamedTuple):
    """The run is about to be written, whether it is open or has just ended."""

    job: Job
    run: Run


class RunArrived(NamedTuple):
    """It is now known how late a run's first attempt was."""

    delay_ms: int


class RunEnded(NamedTuple):
    job: Job
    run: Run


class AttemptStarted(NamedTuple):
    job: Job
    run: Run


class AttemptEnded(NamedTuple):
    outcome: AttemptOutcome


class UsageReported(NamedTuple):
    """The run's latest attempt has said what it used, whether or not it succeeded."""

    job: Job
    run: Run
    usage: Usage
