"""The public object. It calls the same use cases as the REST API, and returns the same shapes."""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Self, TypeVar, cast
from wsgiref.types import WSGIApplication

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.transport.handlers import Handler
from agentcron.core.delivery import completions
from agentcron.core.delivery.directives import read_directive
from agentcron.core.delivery.inbox import DEFAULT_LEASE_SEC, take
from agentcron.core.delivery.messages import Trigger
from agentcron.core.errors import CannotStart, invalid, invalid_state
from agentcron.core.jobs import history, keyed, management, requested_runs
from agentcron.core.jobs.credentials import signing_secrets
from agentcron.core.jobs.endpoints import handler_url
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.repository import JOBS
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store
from agentcron.core.ports.transport import Transport
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.api.schemas import jobs as schemas
from agentcron.entrypoints.api.schemas.fields import load
from agentcron.entrypoints.api.schemas.work import Completion, LeaseInput
from agentcron.entrypoints.api.views.jobs import JobView, job_view
from agentcron.entrypoints.api.views.runs import RunDetail, run_detail
from agentcron.entrypoints.api.views.work import Completed, completed
from agentcron.entrypoints.library.declaring import Declaration, as_json
from agentcron.entrypoints.library.runner import Runner
from agentcron.entrypoints.library.wiring import wire

Function = TypeVar("Function", bound=Callable[[Trigger], object])


class KeyedJob(JobView):
    key: str | None


class Scheduler:
    """One deployment, inside your program. Building it opens the store, and starts nothing.

    `store` is a URL or your own adapter. `settings` takes any other AGENTCRON_… variable, so
    pass `os.environ` to be configured as the service is. Raises `CannotStart`.
    """

    def __init__(
        self,
        store: str | Store | None = None,
        *,
        secret_key: str | None = None,
        public_url: str | None = None,
        allow_networks: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
        clock: Clock | None = None,
        transport: Transport | None = None,
    ) -> None:
        given = {
            "AGENTCRON_SECRET_KEY": secret_key,
            "AGENTCRON_PUBLIC_URL": public_url,
            "AGENTCRON_ALLOW_NETWORKS": (
                allow_networks if isinstance(allow_networks, str) else ",".join(allow_networks)
            ),
        }
        variables = {**(settings or {}), **{name: text for name, text in given.items() if text}}
        self._container = wire(store, variables, clock, transport)
        self._engine = self._container.engine()
        self._handlers: dict[str, Handler] = {}
        self._runners: dict[int, Runner] = {}

    def handler(self, name: str) -> Callable[[Function], Function]:
        """A decorator: jobs with `handler=name` call this function with their trigger."""
        url = handler_url(name)

        def register(function: Function) -> Function:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise invalid("handler", "A handler cannot yield: calling it would run nothing.")
            self._handlers[url] = function
            return function

        return register

    def ensure_job(
        self,
        key: str,
        schedule: str | timedelta | datetime | Mapping[str, Any],
        *,
        handler: str | None = None,
        webhook_url: str | None = None,
        inbox: bool = False,
        **fields: Any,
    ) -> KeyedJob:
        """Create the job with this key, or make it match. Safe to call at every start.

        `schedule` is a cron expression in UTC, an interval, a time, or the API's object. `fields`
        are the other fields of a job, such as `payload`. Raises `Refusal`.
        """
        declaration = Declaration(schedule, handler, webhook_url, inbox, fields)
        return self._engine.transact(lambda tx: _view(tx, declaration.ensure(tx, key)))

    def jobs(self) -> Iterator[KeyedJob]:
        """Every job in the store, oldest first. One made over HTTP has no key: use its id."""
        tx = self._engine.begin(self._engine.clock.now_ms())
        standalone = (job for job in tx.scan(JOBS) if job.owner is None)
        return (_view(tx, job) for job in standalone if job.status != "deleted")

    def job(self, key: str) -> KeyedJob:
        return self._act(key, lambda tx, job: None)

    def pause(self, key: str) -> KeyedJob:
        return self._act(key, management.pause)

    def resume(self, key: str) -> KeyedJob:
        return self._act(key, management.resume)

    def delete(self, key: str) -> None:
        self._act(key, management.delete)

    def runs(self, key: str, *, limit: int = history.DEFAULT_PAGE_SIZE) -> list[RunDetail]:
        """The latest runs, newest first, each with its attempts."""
        limit = load(schemas.RunsQuery(), {"limit": limit})["limit"]

        def latest(tx: Transaction) -> list[RunDetail]:
            job = keyed.any_job(tx, key)
            return [run_detail(job.id, run) for run in islice(history.newest_first(tx, job), limit)]

        return self._engine.transact(latest)

    def run_now(self, key: str) -> RunDetail:
        """Start a run beside the timetable. The worker delivers it."""

        def start(tx: Transaction) -> RunDetail:
            job = keyed.any_job(tx, key)
            return run_detail(job.id, requested_runs.run_now(tx, job))

        return self._engine.transact(start)

    def retry_run(self, key: str, run_id: str) -> RunDetail:
        """Send a failed run again, under the same delivery id."""

        def retry(tx: Transaction) -> RunDetail:
            job = keyed.any_job(tx, key)
            run = history.find_run(tx, job, run_id)
            requested_runs.retry_run(tx, job, run)
            return run_detail(job.id, run)

        return self._engine.transact(retry)

    def take(self, key: str, *, lease_sec: int = DEFAULT_LEASE_SEC) -> Trigger | None:
        """The oldest trigger in the job's inbox, if there is one. Renew or complete it in time."""
        lease_sec = load(LeaseInput(), {"lease_sec": lease_sec})["lease_sec"]

        def oldest(tx: Transaction) -> Trigger | None:
            job = keyed.any_job(tx, key)
            lease = take(tx, job, [job], None, lease_sec)
            return cast(Trigger, json.loads(lease.body)) if lease else None

        return self._engine.transact(oldest)

    def renew(self, complete_url: str, *, lease_sec: int = DEFAULT_LEASE_SEC) -> None:
        lease_sec = load(LeaseInput(), {"lease_sec": lease_sec})["lease_sec"]
        self._engine.transact(
            lambda tx: completions.renew(tx, _ticket(tx, complete_url), lease_sec)
        )

    def complete(
        self, complete_url: str, status: completions.Verdict = "succeeded", **steering: Any
    ) -> Completed:
        """Report how a trigger's work ended. The URL only names the attempt: nothing is sent."""
        fields = load(Completion(), as_json({"status": status, **steering}))
        verdict = fields.pop("status")

        def report(tx: Transaction) -> Completed:
            ticket = _ticket(tx, complete_url)
            counted = completions.complete(tx, ticket, verdict, read_directive(fields, tx.now_ms))
            return completed(ticket.run, counted=counted)

        return self._engine.transact(report)

    def hmac_secret(self, key: str) -> str:
        """What the job's webhook needs to check signatures."""

        def newest(tx: Transaction) -> str:
            if secrets := signing_secrets(tx, keyed.any_job(tx, key).secrets):
                return secrets[0]
            raise invalid_state("The job has no secret until its credentials are claimed.")

        return self._engine.transact(newest)

    def wsgi_app(self) -> WSGIApplication:
        """The HTTP API, to be mounted at `public_url`."""
        if self._container.public_url() is None:
            raise CannotStart("Give Scheduler the public_url at which the app will be mounted.")
        app: WSGIApplication = self._container.app()
        return app

    def run(self) -> None:
        """Work until Ctrl-C, SIGTERM or `stop`, then finish the attempts in flight."""
        runner = self._runner()
        runner.start()
        runner.wait()
        self.stop()

    def start(self) -> None:
        """Work in a background thread, if this process is not doing so already."""
        self._runner().start()

    def stop(self) -> None:
        """Finish the attempts in flight, and stop working in this process."""
        if runner := self._runners.get(os.getpid()):
            runner.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def step(self) -> None:
        """Do all that is due now, and wait for the outcomes."""
        self._runner().run_until(self._engine.clock.now_ms())

    def advance(self, duration: timedelta) -> None:
        """Move a manual clock on, and do each thing at the instant that it falls due."""
        if isinstance(self._engine.clock, SystemClock):
            raise RuntimeError("advance() needs Scheduler(clock=ManualClock()).")
        duration_ms = duration // timedelta(milliseconds=1)
        self._runner().run_until(self._engine.clock.now_ms() + duration_ms)

    def _runner(self) -> Runner:
        """One for each process: a fork inherits no threads, and must not share connections."""
        if runner := self._runners.get(os.getpid()):
            return runner
        self._container.transport.reset()
        runner = Runner(self._engine, self._handlers, self._container.transport())
        return self._runners.setdefault(os.getpid(), runner)

    def _act(self, key: str, action: Callable[[Transaction, Job], None]) -> KeyedJob:
        def act(tx: Transaction) -> KeyedJob:
            job = keyed.any_job(tx, key)
            action(tx, job)
            return _view(tx, job)

        return self._engine.transact(act)


def _view(tx: Transaction, job: Job) -> KeyedJob:
    return {"key": job.key, **job_view(job, tx.now_ms)}


def _ticket(tx: Transaction, complete_url: str) -> completions.Ticket:
    return completions.read_ticket(tx, complete_url.strip().rpartition("/")[2])
