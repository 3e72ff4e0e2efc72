"""The audit finds each way of breaking the promise."""

import hmac
import json

import pytest

from agentcron.core.base.instants import format_instant
from tests.kills.audit import History
from tests.support.receiver import Arrival

DUE_MS = 1_800_000_000_000
DUE = format_instant(DUE_MS)


def arrival(at_ms=DUE_MS, delivery_id="dlv_1", secret=b"secret"):
    trigger = {"delivery_id": delivery_id, "scheduled_at": DUE, "payload": {"run_at": DUE}}
    body = json.dumps(trigger)
    digest = hmac.new(secret, f"v1:0:{delivery_id}:{body}".encode(), "sha256").hexdigest()
    headers = {
        "X-Cronjob-Timestamp": "0",
        "X-Cronjob-Delivery-Id": delivery_id,
        "X-Cronjob-Signature": f"v1={digest}",
    }
    return Arrival(at_ms, "/hook", headers, body.encode())


def run(status="succeeded", final_reason=None, **more):
    usual = {"delivery_id": "dlv_1", "attempts": 1}
    return {"status": status, "final_reason": final_reason} | usual | more


def history(**changes):
    credentials = {"hmac_secret": "secret", "next_run_at": DUE}
    sound = {"credentials": credentials, "runs": [run()], "arrivals": [arrival()]}
    return History("job_1", **sound | changes)


NEVER_STARTED = {"is_started": False, "credentials": None, "runs": [], "arrivals": []}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"arrivals": [arrival(), arrival(DUE_MS + 8000)]},
        {"arrivals": [], "runs": [run("failed", "attempts_exhausted")]},
        {"runs": [run(attempts=6)], "lost_attempts": 5},
        {"credentials": None, "runs": []},
        NEVER_STARTED | {"challenge_failure": "timeout"},
    ],
)
def test_what_the_promise_allows(changes):
    assert history(**changes).breaches() == []


@pytest.mark.parametrize(
    ("changes", "breach"),
    [
        ({"is_stored": False}, "the job is gone"),
        ({"arrivals": []}, "nothing arrived"),
        ({"arrivals": [], "runs": []}, "nothing arrived"),
        ({"arrivals": [], "runs": [], "credentials": None}, "nothing arrived"),
        (NEVER_STARTED, "nothing arrived"),
        ({"arrivals": [arrival(), arrival(delivery_id="dlv_2")]}, "two delivery ids"),
        ({"runs": [run(delivery_id="dlv_2")]}, "two delivery ids"),
        ({"arrivals": [arrival(DUE_MS - 0.5)]}, "early"),
        ({"runs": [run("failed", "worker_lost", attempts=4)], "lost_attempts": 4}, "workers died"),
        ({"runs": [run("pending")]}, "never ended"),
        ({"runs": [run(), run()]}, "logged twice"),
        ({"arrivals": [arrival(secret=b"another")]}, "signature"),
    ],
)
def test_what_breaks_it(changes, breach):
    (found,) = history(**changes).breaches()
    assert breach in found
