"""One job. These writes take no retry key, so one whose answer is lost is not sent again."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Unpack, cast

from agentcron.core.jobs import credentials
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.management import run_log
from agentcron.core.stats.summary import Window
from agentcron.core.targets.inbox import DEFAULT_LEASE_SEC
from agentcron.entrypoints.client.connection import Connection, bearer, segment
from agentcron.entrypoints.client.inputs import JobChanges, JobEdits, OutgoingAuth, schedule_object
from agentcron.entrypoints.client.work import first_trigger
from agentcron.entrypoints.shapes.views.backfills import BackfillPlan
from agentcron.entrypoints.shapes.views.jobs import (
    ConditionView,
    DeletedJob,
    JobView,
    RotatedSecret,
    RotatedToken,
    WebhookState,
)
from agentcron.entrypoints.shapes.views.registration import (
    Polled,
    PolledWithCredentials,
    RetryResult,
)
from agentcron.entrypoints.shapes.views.runs import RunDetail, RunView, Stats
from agentcron.entrypoints.shapes.views.usage import DailyUsage
from agentcron.entrypoints.shapes.views.work import LeasedTrigger


class _JobHandle:
    def __init__(self, connection: Connection, job_id: str, headers: Mapping[str, str]) -> None:
        self.id = job_id
        self._connection = connection
        self._path = f"/v1/jobs/{segment(job_id)}"
        self._headers = headers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    def _read(self, suffix: str, **query: object) -> Any:
        path = self._path + suffix
        return self._connection.send("GET", path, self._headers, query=query, repeatable=True).body

    def _write(
        self, method: str, suffix: str, body: Mapping[str, Any] | None = None, held_sec: int = 0
    ) -> Any:
        path = self._path + suffix
        return self._connection.send(
            method, path, self._headers, body=body, repeatable=False, held_sec=held_sec
        ).body


class JobSetup(_JobHandle):
    """A job whose webhook is not verified yet."""

    def poll(self) -> Polled | PolledWithCredentials:
        """How verification stands. The first call after an echo has the credentials, once."""
        return cast("Polled | PolledWithCredentials", self._write("GET", "/verification"))

    def retry(self) -> RetryResult:
        """Send a new challenge, which voids the last."""
        return cast(RetryResult, self._write("POST", "/verification/retry"))


class Job(_JobHandle):
    def get(self) -> JobView:
        return cast(JobView, self._read(""))

    def condition(self) -> ConditionView:
        """Whether it is doing its work, why not, and when it will really run next."""
        return cast(ConditionView, self._read("/condition"))

    def update(self, **changes: Unpack[JobChanges]) -> JobView:
        return cast(JobView, self._write("PATCH", "", changes))

    def edit(self, **changes: Unpack[JobEdits]) -> JobView:
        """Change the fields given. The id, secrets and history stay."""
        if "schedule" in changes:
            changes["schedule"] = schedule_object(changes["schedule"])
        return cast(JobView, self._write("PATCH", "/settings", changes))

    def webhook(self) -> WebhookState:
        """The latest URL asked for, and how its verification stands."""
        return cast(WebhookState, self._read("/webhook"))

    def move_webhook(self, url: str, *, outgoing_auth: OutgoingAuth | None = None) -> WebhookState:
        """Challenge a new URL. The old one gets triggers until it has answered."""
        body = {"url": url, "outgoing_auth": outgoing_auth}
        return cast(WebhookState, self._write("PUT", "/webhook", body))

    def retry_webhook(self) -> WebhookState:
        """Send the new URL another challenge."""
        return cast(WebhookState, self._write("POST", "/webhook/retry"))

    def run_now(self) -> RunDetail:
        return cast(RunDetail, self._write("POST", "/run"))

    def retry_run(self, run_id: str) -> RunDetail:
        return cast(RunDetail, self._write("POST", f"/runs/{segment(run_id)}/retry"))

    def stop_run(self, run_id: str) -> RunDetail:
        return cast(RunDetail, self._write("POST", f"/runs/{segment(run_id)}/stop"))

    def backfill(
        self, since: str | datetime, until: str | datetime, *, dry_run: bool = False
    ) -> BackfillPlan:
        """Run the past occurrences that have not succeeded. It needs the owner's API key."""
        body, query = {"since": since, "until": until}, {"dry_run": "true"} if dry_run else None
        reply = self._connection.send(
            "POST",
            f"{self._path}/backfill",
            self._headers,
            body=body,
            query=query,
            repeatable=dry_run,
        )
        return cast(BackfillPlan, reply.body)

    def stop_backfill(self) -> JobView:
        return cast(JobView, self._write("DELETE", "/backfill"))

    def take(
        self, *, wait_sec: int = 0, lease_sec: int = DEFAULT_LEASE_SEC
    ) -> LeasedTrigger | None:
        """The oldest trigger in the inbox. Go on with `Client.renew` and `Client.complete`."""
        body = {"wait_sec": wait_sec, "lease_sec": lease_sec}
        return first_trigger(self._write("POST", "/inbox", body, wait_sec))

    def pause(self) -> JobView:
        return cast(JobView, self._write("POST", "/pause"))

    def resume(self) -> JobView:
        return cast(JobView, self._write("POST", "/resume"))

    def delete(self) -> DeletedJob:
        return cast(DeletedJob, self._write("DELETE", ""))

    def rotate_secret(
        self, *, grace_sec: int = credentials.DEFAULT_SECRET_GRACE_SEC
    ) -> RotatedSecret:
        return cast(RotatedSecret, self._write("POST", "/rotate-secret", {"grace_sec": grace_sec}))

    def rotate_token(self, *, grace_sec: int = credentials.DEFAULT_TOKEN_GRACE_SEC) -> RotatedToken:
        """Get a new management token. This handle goes on with it, unless it has an API key."""
        rotated: RotatedToken = self._write("POST", "/rotate-token", {"grace_sec": grace_sec})
        if "Authorization" in self._headers:
            self._headers = bearer(rotated["management_token"], "The job's token")
        return rotated

    def runs(
        self,
        *,
        status: RunStatus | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> Iterator[RunView]:
        """Its runs, newest first. Pages are fetched as they are needed."""
        query = {"status": status, "since": since, "until": until, "limit": run_log.PAGE_SIZES[-1]}
        cursor = None
        while True:
            page = self._read("/runs", **query, cursor=cursor)
            yield from page["runs"]
            if (cursor := page["next_cursor"]) is None:
                return

    def run(self, run_id: str) -> RunDetail:
        return cast(RunDetail, self._read(f"/runs/{segment(run_id)}"))

    def stats(self, *, window: Window | None = None) -> Stats:
        return cast(Stats, self._read("/stats", window=window))

    def usage(self, *, days: int | None = None, timezone: str | None = None) -> DailyUsage:
        """Its tokens, cost and wake-ups saved, by day. It needs the owner's API key."""
        return cast(DailyUsage, self._read("/usage", days=days, timezone=timezone))
