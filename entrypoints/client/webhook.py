"""Where an agent's triggers go."""

from typing import cast

from agentcron.core.jobs.credentials import DEFAULT_SECRET_GRACE_SEC
from agentcron.entrypoints.client.inputs import OutgoingAuth
from agentcron.entrypoints.client.keyed import KeyedApi
from agentcron.entrypoints.shapes.views.agents import AgentWebhook
from agentcron.entrypoints.shapes.views.jobs import RotatedSecret


class Webhook:
    def __init__(self, api: KeyedApi, agent_path: str) -> None:
        self._api = api
        self._path = f"{agent_path}webhook/"

    def get(self) -> AgentWebhook:
        return cast(AgentWebhook, self._api.read(self._path).body)

    def set(
        self,
        url: str,
        *,
        outgoing_auth: OutgoingAuth | None = None,
        idempotency_key: str | None = None,
    ) -> AgentWebhook:
        """Challenge a URL. The agent's first returns `hmac_secret`, once."""
        body = {"url": url, "outgoing_auth": outgoing_auth}
        return cast(AgentWebhook, self._api.write("PUT", self._path, body, idempotency_key).body)

    def would_change(self, url: str, *, outgoing_auth: OutgoingAuth | None = None) -> bool:
        """Whether `set` would change anything."""
        body = {"url": url, "outgoing_auth": outgoing_auth}
        reply = self._api.write_unkeyed("PUT", self._path, body, dry_run=True)
        return bool(reply.body["would_change"])

    def verify(self, challenge: str) -> AgentWebhook:
        """Send back the challenge that the webhook got. This needs no API key."""
        reply = self._api.write_unkeyed("POST", f"{self._path}verify/", {"challenge": challenge})
        return cast(AgentWebhook, reply.body)

    def retry(self, *, idempotency_key: str | None = None) -> AgentWebhook:
        """Send a new challenge, which voids the last."""
        reply = self._api.write("POST", f"{self._path}retry/", None, idempotency_key)
        return cast(AgentWebhook, reply.body)

    def rotate_secret(
        self, *, grace_sec: int = DEFAULT_SECRET_GRACE_SEC, idempotency_key: str | None = None
    ) -> RotatedSecret:
        path, body = f"{self._path}rotate-secret/", {"grace_sec": grace_sec}
        return cast(RotatedSecret, self._api.write("POST", path, body, idempotency_key).body)

    def delete(self, *, idempotency_key: str | None = None) -> None:
        self._api.write("DELETE", self._path, None, idempotency_key)
