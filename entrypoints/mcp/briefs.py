"""Jobs as a model is told of them: in few words, in local time, and with no id."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.results import find_result
from agentcron.core.jobs.runs import Run
from agentcron.core.management import run_log
from agentcron.core.management.condition import NEXT_RUNS, condition_of
from agentcron.core.management.watching import watch_fields
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.schedule import Cron, Rule, zone_of
from agentcron.core.schedules.surprises import surprises
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes.formats import clock, day, relative

_RUNS_SHOWN = 3
_CHARACTERS_OF_A_LISTED_PROMPT = 200
_CHARACTERS_OF_AN_ANSWER = 4000

Json = dict[str, Any]


def now(tx: Transaction, zone: str) -> str:
    return f"{day(tx.now_ms, zone)} {clock(tx.now_ms, zone)} ({zone})"


def mentions(tx: Transaction, job: Job, folded_words: Iterable[str]) -> bool:
    text = f"{job.key} {unseal_text(tx, job.spec.prompt)}".casefold()
    return all(word in text for word in folded_words)


def listed(tx: Transaction, job: Job, zone: str) -> Json:
    prompt = _cut(unseal_text(tx, job.spec.prompt), _CHARACTERS_OF_A_LISTED_PROMPT)
    return _brief(tx, job, zone, 1) | {"prompt": prompt}


def scheduled(tx: Transaction, job: Job, zone: str) -> Json:
    schedule = job.spec.schedule
    warnings = surprises(schedule, tx.now_ms) if isinstance(schedule, Cron | Rule) else ()
    return _brief(tx, job, zone, NEXT_RUNS) | _given(warnings=list(warnings))


def detailed(tx: Transaction, job: Job, zone: str) -> Json:
    runs = islice(run_log.newest_first(tx, job), _RUNS_SHOWN)
    return _brief(tx, job, zone, NEXT_RUNS) | {
        "prompt": unseal_text(tx, job.spec.prompt),
        "latest_runs": [_run(tx, job, run, zone) for run in runs],
    }


def _brief(tx: Transaction, job: Job, zone: str, count: int) -> Json:
    condition = condition_of(tx, job)
    return _given(
        name=job.key,
        schedule=describe(job.spec.schedule, job.spec.options.quiet),
        next_runs=[_moment(tx, job, at_ms, zone) for at_ms in condition.next_runs_ms[:count]],
        target=job.target.name,
        watch=job.watch and watch_fields(tx, job.watch),
        then=job.spec.then,
        state=condition.state != "fine" and condition.state,
        cause=condition.needs_attention and condition.cause and explain(condition.cause),
    )


def _run(tx: Transaction, job: Job, run: Run, zone: str) -> Json:
    result = find_result(tx, job.id, run.id) if run.has_result else None
    cause = run.status != "succeeded" and (run.last_error or run.final_reason)
    return _given(
        at=_moment(tx, job, run.scheduled_at_ms, zone),
        status=run.status,
        cause=cause and explain(cause),
        problem=run.check and run.check.problem,
        answer=result and _cut(result.text, _CHARACTERS_OF_AN_ANSWER),
        stderr=cause and result and _cut(result.stderr or "", _CHARACTERS_OF_AN_ANSWER),
    )


def _moment(tx: Transaction, job: Job, at_ms: int, zone: str) -> str:
    zone = zone_of(job.spec.schedule) or zone
    return f"{day(at_ms, zone, tx.now_ms)} {clock(at_ms, zone)} ({relative(at_ms, tx.now_ms)})"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
