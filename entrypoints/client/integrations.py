"""One integration, as one agent has it."""

from typing import Unpack, cast

from agentcron.entrypoints.client.connection import Reply, segment
from agentcron.entrypoints.client.inputs import IntegrationChanges
from agentcron.entrypoints.client.keyed import KeyedApi
from agentcron.entrypoints.shapes.views.integrations import IntegrationDetail, IntegrationSetup


class Integration:
    """A handle on one integration of one agent.

    `etag` is that of this handle's last `get` or `update`. Pass it to pin an update to it.
    """

    def __init__(self, api: KeyedApi, agent_path: str, integration_id: str) -> None:
        self.id = integration_id
        self.etag: str | None = None
        self._api = api
        self._path = f"{agent_path}integrations/{segment(integration_id)}/"

    def __repr__(self) -> str:
        return f"Integration({self.id!r})"

    def get(self) -> IntegrationDetail:
        return self._noted(self._api.read(self._path))

    def update(
        self,
        *,
        etag: str | None = None,
        idempotency_key: str | None = None,
        **changes: Unpack[IntegrationChanges],
    ) -> IntegrationDetail:
        return self._noted(
            self._api.write_if_match("PATCH", self._path, changes, etag, idempotency_key)
        )

    def setup(self) -> IntegrationSetup:
        """Whether it is ready for use.

        Its `action_required` names the console page where a person takes the next step.
        """
        return cast(IntegrationSetup, self._api.read(f"{self._path}setup/").body)

    def _noted(self, reply: Reply) -> IntegrationDetail:
        self.etag = reply.etag
        return cast(IntegrationDetail, reply.body)
