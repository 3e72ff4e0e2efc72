"""Where a caller starts."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Self, Unpack, cast

from agentcron.core.delivery.completions import Verdict
from agentcron.core.schedules.schedule import Dialect
from agentcron.core.targets.inbox import DEFAULT_LEASE_SEC
from agentcron.entrypoints.client.agents import Agent
from agentcron.entrypoints.client.connection import Connection, bearer, segment
from agentcron.entrypoints.client.inputs import (
    AgentOptions,
    JobFields,
    JobOptions,
    QuietFields,
    Steering,
    Timing,
    schedule_object,
)
from agentcron.entrypoints.client.jobs import Job, JobSetup
from agentcron.entrypoints.client.keyed import KeyedApi, retry_key
from agentcron.entrypoints.client.owned import OwnedCalls
from agentcron.entrypoints.client.work import completion_path
from agentcron.entrypoints.shapes.views.agents import AgentView, Gates, WorkspaceOption
from agentcron.entrypoints.shapes.views.registration import CreatedJob, IssuedCredentials, Moved
from agentcron.entrypoints.shapes.views.service import PreviewView, Status
from agentcron.entrypoints.shapes.views.work import Completed, RenewedLease


class Client(OwnedCalls):
    """A client of one service.

    A call is tried up to `retries` more times, and waits at most `max_wait_sec` before each.
    """

    def __init__(
        self,
        base_url: str,
        *,
        api_key: str | None = None,
        registration_token: str | None = None,
        timeout_sec: float = 30,
        retries: int = 3,
        max_wait_sec: float = 60,
    ) -> None:
        self._connection = Connection(base_url, timeout_sec, retries, max_wait_sec)
        self._api = KeyedApi(self._connection, api_key)
        self._registration = (
            {} if registration_token is None else bearer(registration_token, "registration_token")
        )

    def __repr__(self) -> str:
        return f"Client({self._connection.base_url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def status(self) -> Status:
        return cast(Status, self._connection.send("GET", "/status", {}, repeatable=True).body)

    def preview(
        self,
        schedule: str | Timing,
        *,
        after: str | datetime | None = None,
        count: int | None = None,
        dialect: Dialect | None = None,
        **quiet: Unpack[QuietFields],
    ) -> PreviewView:
        """When a schedule would fire. Nothing is stored."""
        fields = {
            "schedule": schedule_object(schedule),
            "after": after,
            "count": count,
            "dialect": dialect,
            **quiet,
        }
        body = {name: value for name, value in fields.items() if value is not None}
        path = "/v1/schedules/preview"
        reply = self._connection.send("POST", path, {}, body=body, repeatable=True)
        return cast(PreviewView, reply.body)

    def create_job(
        self,
        webhook_url: str,
        schedule: str | Timing,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> CreatedJob:
        """Create a job, whose webhook gets a challenge. Go on with `job_setup` or `verify_job`."""
        body = {"webhook_url": webhook_url, "schedule": schedule_object(schedule), **options}
        return cast(CreatedJob, self._register(body, idempotency_key))

    def create_inbox_job(
        self,
        schedule: str | Timing,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[JobFields],
    ) -> IssuedCredentials:
        """A job with no URL, whose triggers wait for `Job.take`. Returns the credentials."""
        body = {"delivery": "inbox", "schedule": schedule_object(schedule), **fields}
        return cast(IssuedCredentials, self._register(body, idempotency_key))

    def verify_job(self, job_id: str, challenge: str) -> IssuedCredentials | Moved:
        """Send back the challenge that the webhook got. Returns a new job's credentials, once."""
        path, body = f"/v1/jobs/{segment(job_id)}/verify", {"challenge": challenge}
        reply = self._connection.send("POST", path, {}, body=body, repeatable=False)
        return cast("IssuedCredentials | Moved", reply.body)

    def job_setup(self, job_id: str, setup_token: str) -> JobSetup:
        return JobSetup(self._connection, job_id, bearer(setup_token, "The job's token"))

    def job(self, job_id: str, management_token: str | None = None) -> Job:
        """A job, managed by its token or, with none, by the API key of its owner."""
        if management_token is None:
            return Job(self._connection, job_id, self._api.headers)
        return Job(self._connection, job_id, bearer(management_token, "The job's token"))

    def complete(
        self, complete_url: str, status: Verdict = "succeeded", **steering: Unpack[Steering]
    ) -> Completed:
        """Report how a trigger's work ended. It needs no credential, and a repeat is harmless."""
        path, body = completion_path(complete_url), {"status": status, **steering}
        reply = self._connection.send("POST", path, {}, body=body, repeatable=True)
        return cast(Completed, reply.body)

    def renew(self, complete_url: str, *, lease_sec: int = DEFAULT_LEASE_SEC) -> RenewedLease:
        """Keep a trigger from an inbox for longer. Raises `InvalidState` if the lease has ended."""
        path, body = f"{completion_path(complete_url)}/renew", {"lease_sec": lease_sec}
        reply = self._connection.send("POST", path, {}, body=body, repeatable=True)
        return cast(RenewedLease, reply.body)

    def gates(self) -> Gates:
        """What the operator has switched on in the Agents API."""
        return cast(Gates, self._api.read("/setup/gates/").body)

    def workspaces(self) -> Iterator[WorkspaceOption]:
        return self._api.read_pages("/setup/workspaces/")

    def agents(self, *, name: str | None = None) -> Iterator[AgentView]:
        return self._api.read_pages("/agents/", name=name)

    def create_agent(
        self, name: str, *, idempotency_key: str | None = None, **options: Unpack[AgentOptions]
    ) -> AgentView:
        reply = self._api.write("POST", "/agents/", {"name": name, **options}, idempotency_key)
        return cast(AgentView, reply.body)

    def agent(self, agent_id: str) -> Agent:
        return Agent(self._api, agent_id)

    def _register(self, body: dict[str, Any], idempotency_key: str | None) -> object:
        headers = {**self._api.headers, **self._registration, **retry_key(idempotency_key)}
        return self._connection.send("POST", "/v1/jobs", headers, body=body, repeatable=True).body
