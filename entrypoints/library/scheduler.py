"""The public object. It calls the same use cases as the REST API, and returns the same shapes."""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Self, TypeVar
from wsgiref.types import WSGIApplication

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.transport.handlers import Handler
from agentcron.core import json_text
from agentcron.core.delivery.messages import Trigger
from agentcron.core.errors import CannotStart, invalid, invalid_state
from agentcron.core.jobs import history, keyed, management
from agentcron.core.jobs.credentials import signing_secrets
from agentcron.core.jobs.endpoints import handler_endpoint, handler_url, new_endpoint
from agentcron.core.jobs.model import Job
from agentcron.core.jobs.repository import JOBS
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store
from agentcron.core.ports.transport import Transport
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.api.schemas import jobs as schemas
from agentcron.entrypoints.api.schemas.fields import load
from agentcron.entrypoints.api.views.jobs import JobView, job_view
from agentcron.entrypoints.api.views.runs import RunDetail, run_detail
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
        **fields: Any,
    ) -> KeyedJob:
        """Create the job with this key, or make it match. Safe to call at every start.

        `schedule` is a cron expression in UTC, an interval, a time, or the API's object. `fields`
        are the other fields of a job, such as `payload`. Raises `Refusal`.
        """
        if (handler is None) == (webhook_url is None):
            raise invalid("handler", "Give exactly one of handler and webhook_url.")
        if handler is not None and fields.get("outgoing_auth"):
            raise invalid("outgoing_auth", "outgoing_auth is for a webhook_url, not a handler.")
        fields["schedule"] = _schedule_object(schedule)
        body = load(schemas.JobInput(), _as_json(fields))

        def ensure(tx: Transaction) -> KeyedJob:
            spec = schemas.job_spec(body, tx.now_ms, keyed.keyed_job(tx, key))
            if handler is None:
                endpoint = new_endpoint(tx, str(webhook_url), schemas.outgoing_auth(body))
            else:
                endpoint = handler_endpoint(tx, handler)
            return _view(tx, keyed.ensure_job(tx, key, spec, endpoint))

        return self._engine.transact(ensure)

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


def _schedule_object(schedule: object) -> object:
    if isinstance(schedule, str):
        return {"cron": schedule}
    if isinstance(schedule, timedelta):
        return {"interval_sec": schedule.total_seconds()}
    if isinstance(schedule, datetime):
        return {"run_at": schedule.isoformat()}
    return dict(schedule) if isinstance(schedule, Mapping) else schedule


def _as_json(fields: dict[str, Any]) -> object:
    """What a request with these fields would hold, so that both meet the same checks."""
    try:
        return json_text.decode(json.dumps(fields).encode())
    except (TypeError, ValueError) as error:
        raise invalid("payload", f"A job's fields must be plain JSON: {error}.") from None
