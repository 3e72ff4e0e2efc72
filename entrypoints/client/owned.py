"""The calls of `Client` about the jobs that its API key owns."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Unpack, cast

from agentcron.core.jobs.job import JobStatus
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.management import run_log
from agentcron.core.management.owning import BulkAction
from agentcron.entrypoints.client.connection import Connection, segment
from agentcron.entrypoints.client.inputs import OwnedJobFields, Timing, schedule_object
from agentcron.entrypoints.client.keyed import KeyedApi, retry_key
from agentcron.entrypoints.shapes.views.owned import OwnedJob, OwnedRun, ResendResult
from agentcron.entrypoints.shapes.views.targets import TargetView
from agentcron.entrypoints.shapes.views.usage import DailyUsage

Labels = Mapping[str, str]


class OwnedCalls:
    _connection: Connection
    _api: KeyedApi

    def targets(self) -> list[TargetView]:
        """The targets that this key may use."""
        return cast("list[TargetView]", self._send("GET", "/v1/targets")["targets"])

    def ensure_job(
        self,
        key: str,
        schedule: str | Timing,
        *,
        target: str,
        dry_run: bool = False,
        **fields: Unpack[OwnedJobFields],
    ) -> OwnedJob:
        """Create the job with this key, or make it match. What is left out has its default."""
        body = {"schedule": schedule_object(schedule), "target": target, **fields}
        query = {"dry_run": "true"} if dry_run else None
        return cast(OwnedJob, self._send("PUT", _by_key(key), body, query))

    def job_by_key(self, key: str) -> OwnedJob:
        """Raises `NotFound`. Give its `job_id` to `job` to do more with it."""
        return cast(OwnedJob, self._send("GET", _by_key(key)))

    def adopt_job(self, management_token: str, *, key: str | None = None) -> OwnedJob:
        """Make an existing job this key's member's."""
        body = _given(management_token=management_token, key=key)
        return cast(OwnedJob, self._send("POST", "/v1/jobs/adopt", body))

    def jobs(
        self,
        *,
        labels: Labels | None = None,
        status: JobStatus | None = None,
        target: str | None = None,
    ) -> Iterator[OwnedJob]:
        """The jobs that match, newest first. Pages are fetched as they are needed."""
        return self._pages("jobs", label=_pairs(labels), status=status, target=target)

    def change_jobs(
        self, action: BulkAction, labels: Labels, *, idempotency_key: str | None = None
    ) -> int:
        """Pause, resume or delete every job with these labels. Returns how many changed."""
        body, headers = {"action": action, "label": _pairs(labels)}, retry_key(idempotency_key)
        return int(self._send("POST", "/v1/jobs/bulk", body, headers=headers)["count"])

    def runs(
        self,
        *,
        labels: Labels | None = None,
        status: RunStatus | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> Iterator[OwnedRun]:
        """The runs of its jobs and its agents, newest first."""
        return self._pages("runs", label=_pairs(labels), status=status, since=since, until=until)

    def retry_runs(
        self,
        *,
        labels: Labels | None = None,
        status: RunStatus | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        idempotency_key: str | None = None,
    ) -> ResendResult:
        """Send again the runs that match and never succeeded. The service paces them."""
        body = _given(label=_pairs(labels), status=status, since=since, until=until)
        headers = retry_key(idempotency_key)
        return cast(ResendResult, self._send("POST", "/v1/runs/retry", body, headers=headers))

    def usage(self, *, days: int | None = None, timezone: str | None = None) -> DailyUsage:
        """The tokens, cost and wake-ups saved of all its jobs, by day."""
        query = {"days": days, "timezone": timezone}
        return cast(DailyUsage, self._send("GET", "/v1/usage", query=query))

    def _pages(self, name: str, **query: object) -> Iterator[Any]:
        query["limit"] = run_log.PAGE_SIZES[-1]
        while True:
            page = self._send("GET", f"/v1/{name}", query=query)
            yield from page[name]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def _send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        headers = {**self._api.headers, **(headers or {})}
        return self._connection.send(
            method, path, headers, body=body, query=query, repeatable=True
        ).body


def _by_key(key: str) -> str:
    if key.rstrip().endswith("/"):
        raise ValueError("A job's key ends a URL's path, so it cannot end with a /.")
    return f"/v1/jobs/by-key/{segment(key)}"


def _pairs(labels: Labels | None) -> list[str] | None:
    if labels is not None and not labels:
        raise ValueError("labels is empty, and would match every job.")
    return None if labels is None else [f"{name}={value}" for name, value in labels.items()]


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
