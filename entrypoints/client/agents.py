"""One agent."""

from collections.abc import Iterator
from typing import Unpack, cast

from agentcron.core.access.workspaces import WorkspaceType
from agentcron.core.agents.revisions import CONTRACT_VERSION
from agentcron.core.integrations.available import Kind
from agentcron.core.jobs.options import Delivery
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.stats.summary import Window
from agentcron.core.targets.inbox import DEFAULT_LEASE_SEC
from agentcron.entrypoints.client.connection import Reply, segment
from agentcron.entrypoints.client.inputs import AgentChanges, ConfigurationChanges, ScheduleFields
from agentcron.entrypoints.client.integrations import Integration
from agentcron.entrypoints.client.keyed import KeyedApi
from agentcron.entrypoints.client.schedules import Schedule
from agentcron.entrypoints.client.webhook import Webhook
from agentcron.entrypoints.client.work import first_trigger
from agentcron.entrypoints.shapes.views import agents as views
from agentcron.entrypoints.shapes.views.integrations import IntegrationSummary
from agentcron.entrypoints.shapes.views.runs import Stats
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule, NamedSchedules
from agentcron.entrypoints.shapes.views.work import LeasedTrigger

_CONTRACT = {"X-API-Contract": CONTRACT_VERSION}


class Agent:
    """A handle on one agent.

    `etag` is that of the last agent that this handle returned. It pins `update` and `delete`.
    """

    def __init__(self, api: KeyedApi, agent_id: str) -> None:
        self.id = agent_id
        self.etag: str | None = None
        self._api = api
        self._path = f"/agents/{segment(agent_id)}/"
        self._configuration = f"{self._path}configuration/"
        self.webhook = Webhook(api, self._path)

    def __repr__(self) -> str:
        return f"Agent({self.id!r})"

    def get(self) -> views.AgentView:
        return self._noted(self._api.read(self._path))

    def update(
        self,
        *,
        etag: str | None = None,
        idempotency_key: str | None = None,
        **changes: Unpack[AgentChanges],
    ) -> views.AgentView:
        """Change the fields given, on an active agent too."""
        return self._noted(
            self._api.write_if_match(
                "PATCH", self._path, changes, etag, idempotency_key, headers=_CONTRACT
            )
        )

    def delete(self, *, etag: str | None = None, idempotency_key: str | None = None) -> None:
        self._api.write_if_match(
            "DELETE", self._path, None, etag, idempotency_key, headers=_CONTRACT
        )

    def configuration(self) -> views.ConfigurationView:
        """The agent's configuration.

        Its `configuration_revision` is the ETag that pins `configure` and `move`.
        """
        return cast(views.ConfigurationView, self._api.read(self._configuration).body)

    def configure(
        self,
        *,
        etag: str | None = None,
        idempotency_key: str | None = None,
        **changes: Unpack[ConfigurationChanges],
    ) -> views.ConfigurationView:
        """Like `update`, but refused if the agent is active."""
        path = self._configuration
        reply = self._api.write_if_match("PATCH", path, changes, etag, idempotency_key)
        return cast(views.ConfigurationView, reply.body)

    def move(
        self,
        workspace_type: WorkspaceType,
        *,
        team_id: str | None = None,
        etag: str | None = None,
        idempotency_key: str | None = None,
    ) -> views.ConfigurationView:
        path = f"{self._path}workspace/"
        body = {"workspace_type": workspace_type, "team_id": team_id}
        reply = self._api.write_if_match(
            "PATCH", path, body, etag, idempotency_key, etag_path=self._configuration
        )
        return cast(views.ConfigurationView, reply.body)

    def readiness(
        self,
        *,
        kind: Kind | None = None,
        integration_id: str | None = None,
        operation_id: str | None = None,
        capability: str | None = None,
    ) -> views.Readiness:
        reply = self._api.read(
            f"{self._path}readiness/",
            kind=kind,
            integration_id=integration_id,
            operation_id=operation_id,
            capability=capability,
        )
        return cast(views.Readiness, reply.body)

    def integrations(self, *, kind: Kind | None = None) -> Iterator[IntegrationSummary]:
        return self._api.read_pages(f"{self._path}integrations/", kind=kind)

    def integration(self, integration_id: str) -> Integration:
        return Integration(self._api, self._path, integration_id)

    def activate(self, *, idempotency_key: str | None = None) -> views.AgentView:
        return self._post("activate/", idempotency_key)

    def deactivate(self, *, idempotency_key: str | None = None) -> views.AgentView:
        return self._post("deactivate/", idempotency_key)

    def halt(self, *, idempotency_key: str | None = None) -> views.AgentView:
        """Stop its schedules and retries at once. Only the operator can undo this."""
        return self._post("halt/", idempotency_key)

    def schedules(self) -> list[NamedSchedule]:
        listed: NamedSchedules = self._api.read(f"{self._path}schedules/").body
        return listed["results"]

    def create_schedule(
        self,
        schedule_key: str,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[ScheduleFields],
    ) -> NamedSchedule:
        body = {"schedule_key": schedule_key, **fields}
        reply = self._api.write("POST", f"{self._path}schedules/", body, idempotency_key)
        return cast(NamedSchedule, reply.body)

    def schedule(self, schedule_id: str) -> Schedule:
        return Schedule(self._api, self._path, schedule_id)

    def runs(
        self, *, schedule_id: str | None = None, status: RunStatus | None = None
    ) -> Iterator[views.AgentRun]:
        """Its runs, newest first and each once, though a new run shifts the pages meanwhile."""
        seen = set()
        for run in self._api.read_pages(
            f"{self._path}runs/", schedule_id=schedule_id, status=status
        ):
            if run["run_id"] not in seen:
                seen.add(run["run_id"])
                yield run

    def run(self, run_id: str) -> views.AgentRunDetail:
        reply = self._api.read(f"{self._path}runs/{segment(run_id)}/")
        return cast(views.AgentRunDetail, reply.body)

    def run_now(self, *, idempotency_key: str | None = None) -> views.AgentRunDetail:
        reply = self._api.write("POST", f"{self._path}run/", None, idempotency_key)
        return cast(views.AgentRunDetail, reply.body)

    def retry_run(self, run_id: str, *, idempotency_key: str | None = None) -> views.AgentRunDetail:
        path = f"{self._path}runs/{segment(run_id)}/retry/"
        return cast(views.AgentRunDetail, self._api.write("POST", path, None, idempotency_key).body)

    def stop_run(self, run_id: str, *, idempotency_key: str | None = None) -> views.AgentRunDetail:
        path = f"{self._path}runs/{segment(run_id)}/stop/"
        return cast(views.AgentRunDetail, self._api.write("POST", path, None, idempotency_key).body)

    def delivery(self) -> views.AgentDelivery:
        return cast(views.AgentDelivery, self._api.read(f"{self._path}delivery/").body)

    def set_delivery(
        self, mode: Delivery, *, idempotency_key: str | None = None
    ) -> views.AgentDelivery:
        """Switch to the webhook or the inbox. A first `hmac_secret` is returned, once."""
        reply = self._api.write("PUT", f"{self._path}delivery/", {"mode": mode}, idempotency_key)
        return cast(views.AgentDelivery, reply.body)

    def take(
        self, *, wait_sec: int = 0, lease_sec: int = DEFAULT_LEASE_SEC
    ) -> LeasedTrigger | None:
        """The oldest trigger in the inbox. The key needs the scope `agents:inbox`."""
        body = {"wait_sec": wait_sec, "lease_sec": lease_sec}
        reply = self._api.write_unkeyed("POST", f"{self._path}inbox/", body, held_sec=wait_sec)
        return first_trigger(reply.body)

    def stats(self, *, schedule_id: str | None = None, window: Window | None = None) -> Stats:
        reply = self._api.read(f"{self._path}stats/", schedule_id=schedule_id, window=window)
        return cast(Stats, reply.body)

    def _post(self, suffix: str, idempotency_key: str | None) -> views.AgentView:
        return self._noted(self._api.write("POST", self._path + suffix, None, idempotency_key))

    def _noted(self, reply: Reply) -> views.AgentView:
        self.etag = reply.etag
        return cast(views.AgentView, reply.body)
