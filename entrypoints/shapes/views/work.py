"""What a consumer takes from an inbox, and is told when it reports."""

from typing import NotRequired, TypedDict

from agentcron.core.base.instants import format_instant
from agentcron.core.jobs.runs import Run, RunStatus
from agentcron.core.targets.inbox import Lease
from agentcron.entrypoints.shapes.views.runs import SteeringView, steering_view


class LeasedTrigger(TypedDict):
    body: str
    headers: dict[str, str]
    complete_url: str
    renew_url: str
    lease_expires_at: str
    completion_timeout_sec: int


class Inbox(TypedDict):
    triggers: list[LeasedTrigger]
    retry_after_sec: NotRequired[int]


class RenewedLease(TypedDict):
    lease_expires_at: str


class Completed(TypedDict):
    run_id: str
    status: RunStatus
    counted: bool
    steering: NotRequired[SteeringView]


def inbox_view(lease: Lease | None) -> Inbox:
    """The answer to a take. A trigger's body is text, exactly as it was signed."""
    if lease is None:
        return {"triggers": []}
    leased: LeasedTrigger = {
        "body": lease.body.decode(),
        "headers": lease.headers,
        "complete_url": lease.complete_url,
        "renew_url": f"{lease.complete_url}/renew",
        "lease_expires_at": format_instant(lease.expires_at_ms),
        "completion_timeout_sec": lease.completion_timeout_sec,
    }
    return {"triggers": [leased]}


def completed(run: Run, *, counted: bool) -> Completed:
    view: Completed = {"run_id": run.id, "status": run.status, "counted": counted}
    if run.steering:
        view["steering"] = steering_view(run.steering)
    return view
