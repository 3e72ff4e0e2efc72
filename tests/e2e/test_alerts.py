import json

import pytest

from agentcron.receiver import verify_trigger
from tests.support.receiver import PATIENCE_SEC, Receiver
from tests.support.service import eventually
from tests.support.world import HOUR

SECRET = "the secret that signs these tests' alerts"

pytestmark = pytest.mark.integration


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/agentcron.db"


def test_an_outage_is_told_once_by_two_apis_and_two_workers(start, receiver):
    with Receiver() as pager:
        settings = {"ALERT_URL": pager.url, "ALERT_SECRET": SECRET, "STATUS_STALE_SEC": "2"}
        # The job is made in the past, so the workers that follow find an hour to catch up on.
        with start(clock_offset_ms=-HOUR - 300_000) as before:
            before.register(receiver.url, {"interval_sec": 600}, catchup_policy="skip")
            assert before.stop() == 0

        def next_alert():
            arrival = pager.triggers.get(timeout=PATIENCE_SEC)
            return verify_trigger(arrival.raw_body, arrival.headers, SECRET)

        # Jobs may not use loopback from here on, and alerts still do.
        settings |= {"ALLOW_NETWORKS": ""}
        pager.statuses = [503]
        apis = [start("api", settings=settings) for _ in range(2)]
        refused, stale = next_alert(), next_alert()
        assert stale["payload"]["event"] == "scheduler_stale"
        assert (stale["delivery_id"], stale["attempt"]) == (refused["delivery_id"], 2)

        workers = [start("worker", settings=settings) for _ in range(2)]
        later = {alert["payload"]["event"]: alert for alert in (next_alert(), next_alert())}
        assert later["scheduler_recovered"]["payload"]["stale_alert_id"] == stale["delivery_id"]
        assert later["occurrences_missed"]["payload"]["missed_count"] == 6

        eventually(lambda: all(worker.events("worker started") for worker in workers))
        assert [process.stop() for process in apis + workers] == [0, 0, 0, 0]
        assert pager.triggers.empty()
        log = "".join(process.log for process in apis + workers)
        assert [json.loads(line)["event"] for line in log.splitlines()].count("alert sent") == 3
        assert SECRET not in log
        assert "/hook" not in log
