"""One named schedule."""

from typing import Unpack, cast

from agentcron.entrypoints.client.connection import Reply, segment
from agentcron.entrypoints.client.inputs import ScheduleFields
from agentcron.entrypoints.client.keyed import KeyedApi
from agentcron.entrypoints.shapes.views.agents import AgentRunDetail
from agentcron.entrypoints.shapes.views.schedules import NamedSchedule


class Schedule:
    """A handle on one named schedule.

    `etag` is that of this handle's last answer. Pass it to a write to pin the write to it.
    """

    def __init__(self, api: KeyedApi, agent_path: str, schedule_id: str) -> None:
        self.id = schedule_id
        self.etag: str | None = None
        self._api = api
        self._path = f"{agent_path}schedules/{segment(schedule_id)}/"

    def __repr__(self) -> str:
        return f"Schedule({self.id!r})"

    def get(self) -> NamedSchedule:
        return self._noted(self._api.read(self._path))

    def update(
        self,
        *,
        etag: str | None = None,
        idempotency_key: str | None = None,
        **changes: Unpack[ScheduleFields],
    ) -> NamedSchedule:
        return self._noted(
            self._api.write_if_match("PATCH", self._path, changes, etag, idempotency_key)
        )

    def enable(
        self, *, etag: str | None = None, idempotency_key: str | None = None
    ) -> NamedSchedule:
        return self._switch("enable/", etag, idempotency_key)

    def disable(
        self, *, etag: str | None = None, idempotency_key: str | None = None
    ) -> NamedSchedule:
        return self._switch("disable/", etag, idempotency_key)

    def run_now(self, *, idempotency_key: str | None = None) -> AgentRunDetail:
        reply = self._api.write("POST", f"{self._path}run/", None, idempotency_key)
        return cast(AgentRunDetail, reply.body)

    def delete(self, *, etag: str | None = None, idempotency_key: str | None = None) -> None:
        self._api.write_if_match("DELETE", self._path, None, etag, idempotency_key)

    def _switch(self, suffix: str, etag: str | None, idempotency_key: str | None) -> NamedSchedule:
        return self._noted(
            self._api.write_if_match(
                "POST", self._path + suffix, None, etag, idempotency_key, etag_path=self._path
            )
        )

    def _noted(self, reply: Reply) -> NamedSchedule:
        self.etag = reply.etag
        return cast(NamedSchedule, reply.body)
