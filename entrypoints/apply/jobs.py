"""The jobs of a file. The service itself says what each would become, in a dry run."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.entrypoints.apply.errors import CannotApply, about
from agentcron.entrypoints.apply.steps import DirectStep, Step
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import NotFound

_NAMES_A_TARGET = ("target", "then", "on_failure")
# These follow from the rest, or move as the job runs.
_NOT_COMPARED = (
    "consecutive_failures",
    "credentials",
    "next_run_at",
    "run_count",
    "status",
    "status_reason",
    "updated_at",
)


def plan_jobs(
    client: Client, jobs: Mapping[str, dict[str, Any]], unready: Collection[str], now_ms: int
) -> list[DirectStep]:
    """A step for each job. `unready` names the targets that are still to be written."""
    steps = []
    for key, fields in jobs.items():
        with about(f"job {key!r}"):
            found = _find(client, key)
            if any(fields.get(name) in unready for name in _NAMES_A_TARGET):
                _check_alone(client, fields, unready, now_ms, is_new=found is None)
                step = Step("change" if found else "create", f"job {key!r}")
            else:
                step = _step(key, found, client.ensure_job(key, dry_run=True, **fields))
        steps.append(DirectStep(step, partial(client.ensure_job, key, **fields)))
    return steps


def _find(client: Client, key: str) -> Mapping[str, Any] | None:
    try:
        return client.job_by_key(key)
    except NotFound:
        return None
    except ValueError as problem:
        raise CannotApply(str(problem)) from None


def _step(key: str, found: Mapping[str, Any] | None, wanted: Mapping[str, Any]) -> Step:
    upcoming = [f"next: {wanted['next_run_at']}"] if wanted["next_run_at"] else []
    if found is None:
        return Step("create", f"job {key!r}", forecast=upcoming)
    names = sorted({*found, *wanted}.difference(_NOT_COMPARED))
    changes = ", ".join(name for name in names if found.get(name) != wanted.get(name))
    return Step("change" if changes else "keep", f"job {key!r}", changes, forecast=upcoming)


def _check_alone(
    client: Client, fields: dict[str, Any], unready: Collection[str], now_ms: int, *, is_new: bool
) -> None:
    """Check what can be checked of a job that the service would refuse until its target exists."""
    others = {fields.get(name) for name in _NAMES_A_TARGET} - {None, *unready}
    for name in others and others - {target["name"] for target in client.targets()}:
        raise CannotApply(f"The target {name!r} is not in this file, and not granted to this key.")
    if is_new:  # One that has fired may keep its past run_at.
        refuse_ambiguous(parse_schedule(**fields["schedule"], now_ms=now_ms), "schedule.cron", None)
