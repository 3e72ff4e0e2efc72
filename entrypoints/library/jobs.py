"""The calls of `Scheduler` that declare, read and control jobs."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from agentcron.core.base.errors import invalid_state
from agentcron.core.base.instants import parse_instant
from agentcron.core.delivery.interfaces import extensions_of
from agentcron.core.jobs.credentials import signing_secrets
from agentcron.core.jobs.job import Job
from agentcron.core.listing.lists import each_job
from agentcron.core.management import backfills, keyed, managing, requested_runs, run_log
from agentcron.core.management.condition import condition_of
from agentcron.core.stats.usage import EVERY_JOB, USUAL_DAYS
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.library.declaring import Declaration, as_json
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.schemas.owned import BackfillInput, UsageQuery
from agentcron.entrypoints.shapes.views.backfills import BackfillPlan, backfill_plan
from agentcron.entrypoints.shapes.views.jobs import ConditionView, JobView, condition_view, job_view
from agentcron.entrypoints.shapes.views.runs import RunDetail, run_detail
from agentcron.entrypoints.shapes.views.usage import DailyUsage, daily_usage


class KeyedJob(JobView):
    key: str | None


class JobCalls:
    _engine: Engine

    def ensure_job(
        self,
        key: str,
        schedule: str | timedelta | datetime | Mapping[str, Any],
        *,
        handler: str | None = None,
        webhook_url: str | None = None,
        inbox: bool = False,
        target: str | None = None,
        **fields: Any,
    ) -> KeyedJob:
        """Create the job with this key, or make it match. Safe to call at every start.

        `schedule` is a cron expression, a phrase or an RRULE in UTC, an interval, a time, or the
        API's object. `fields` are the other fields of a job, such as `payload`. Raises `Refusal`.
        """
        declaration = Declaration(schedule, handler, webhook_url, inbox, target, fields)
        return self._engine.transact(lambda tx: _view(tx, declaration.ensure(tx, key)))

    def jobs(self) -> Iterator[KeyedJob]:
        """Every job in the store, oldest first. One made over HTTP has no key: use its id."""
        tx = self._engine.begin(self._engine.clock.now_ms())
        return (_view(tx, job) for job in each_job(tx, oldest_first=True))

    def job(self, key: str) -> KeyedJob:
        return self._act(key, lambda tx, job: None)

    def condition(self, key: str) -> ConditionView:
        """Whether it is doing its work, why not, and when it will really run next."""
        return self._engine.transact(
            lambda tx: condition_view(condition_of(tx, keyed.any_job(tx, key)))
        )

    def pause(self, key: str) -> KeyedJob:
        return self._act(key, managing.pause)

    def resume(self, key: str) -> KeyedJob:
        return self._act(key, managing.resume)

    def delete(self, key: str) -> None:
        self._act(key, managing.delete)

    def runs(self, key: str, *, limit: int = run_log.DEFAULT_PAGE_SIZE) -> list[RunDetail]:
        """The latest runs, newest first, each with its attempts."""
        limit = load(schemas.RunsQuery(), {"limit": limit})["limit"]

        def latest(tx: Transaction) -> list[RunDetail]:
            job = keyed.any_job(tx, key)
            return [
                run_detail(tx, job.id, run) for run in islice(run_log.newest_first(tx, job), limit)
            ]

        return self._engine.transact(latest)

    def usage(
        self, key: str | None = None, *, days: int = USUAL_DAYS, timezone: str = "UTC"
    ) -> DailyUsage:
        """Tokens, cost and wake-ups saved by day, of one job or of every job in the store."""
        query = load(UsageQuery(), {"days": days, "timezone": timezone})
        return self._engine.transact(
            lambda tx: daily_usage(
                tx, EVERY_JOB if key is None else keyed.any_job(tx, key).id, query
            )
        )

    def run_now(self, key: str) -> RunDetail:
        """Start a run beside the timetable. The worker delivers it."""

        def start(tx: Transaction) -> RunDetail:
            job = keyed.any_job(tx, key)
            return run_detail(tx, job.id, requested_runs.run_now(tx, job))

        return self._engine.transact(start)

    def retry_run(self, key: str, run_id: str) -> RunDetail:
        """Send a failed, superseded or missed run again, under the same delivery id."""

        def retry(tx: Transaction) -> RunDetail:
            job = keyed.any_job(tx, key)
            run = run_log.find_run(tx, job, run_id)
            requested_runs.retry_run(tx, job, run)
            return run_detail(tx, job.id, run)

        return self._engine.transact(retry)

    def backfill(
        self, key: str, since: str | datetime, until: str | datetime, *, dry_run: bool = False
    ) -> BackfillPlan:
        """Run the past occurrences that have not succeeded, oldest first and one at a time."""
        span = load(BackfillInput(), as_json({"since": since, "until": until}))
        since_ms = parse_instant(span["since"], "since")
        until_ms = parse_instant(span["until"], "until", round_down=True)

        def start(tx: Transaction) -> BackfillPlan:
            job = keyed.any_job(tx, key)
            plan = backfills.plan(tx, job, since_ms, until_ms)
            if not dry_run:
                backfills.start(tx, job, plan)
            return backfill_plan(plan)

        return self._engine.transact(start)

    def stop_backfill(self, key: str) -> KeyedJob:
        return self._act(key, backfills.stop)

    def hmac_secret(self, key: str) -> str:
        """What the job's webhook needs to check signatures."""

        def newest(tx: Transaction) -> str:
            owner = extensions_of(tx).owner_of(tx, keyed.any_job(tx, key))
            if secrets := signing_secrets(tx, owner.target.secrets):
                return secrets[0]
            raise invalid_state("The job has no secret until its credentials are claimed.")

        return self._engine.transact(newest)

    def _act(self, key: str, action: Callable[[Transaction, Job], None]) -> KeyedJob:
        def act(tx: Transaction) -> KeyedJob:
            job = keyed.any_job(tx, key)
            action(tx, job)
            return _view(tx, job)

        return self._engine.transact(act)


def _view(tx: Transaction, job: Job) -> KeyedJob:
    return {"key": job.key, **job_view(tx, job)}
