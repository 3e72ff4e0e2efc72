from datetime import datetime
from ipaddress import ip_network
from itertools import pairwise

import pytest

from agentcron.core.alerts.sending import alert_guard, take_next
from agentcron.core.ports.transport import Reply
from tests.core.alerts.rig import AlertingWorld
from tests.support.world import DAY, reply


@pytest.fixture
def world():
    world = AlertingWorld()
    world.restart_alerters(2, watches_heartbeat=False)
    return world


def gaps_sec(world):
    sent = [datetime.fromisoformat(alert["sent_at"]) for alert in world.alerts]
    return [(later - earlier).total_seconds() for earlier, later in pairwise(sent)]


def numbers(world):
    return [alert["payload"]["number"] for alert in world.alerts]


@pytest.mark.parametrize("down", [reply(503), reply(404), Reply("", 0, failure="timeout")])
def test_while_the_url_is_down_one_alert_backs_off_and_then_all_arrive_in_order(
    world, down, caplog
):
    world.on_alert = lambda: down
    for number in range(5):
        world.raise_alert(number=number)
    world.live(1200, worker=False)

    assert len({alert["delivery_id"] for alert in world.alerts}) == 1
    assert [alert["attempt"] for alert in world.alerts[:3]] == [1, 2, 3]
    for doublings, gap_sec in enumerate(gaps_sec(world)):
        usual_sec = 2 << doublings
        assert min(0.8 * usual_sec, 300) <= gap_sec <= min(1.2 * usual_sec + 1, 300)
    assert gaps_sec(world)[-1] == 300
    assert "secret" not in str([record.fields for record in caplog.records])

    world.alerts.clear()
    world.on_alert = reply
    world.restart_alerters(watches_heartbeat=False)
    world.live(400, worker=False)
    assert numbers(world) == [0, 1, 2, 3, 4]
    assert world.stored() == []


def test_retry_after_is_obeyed(world):
    world.on_alert = lambda: reply(429, headers={"retry-after": "40"})
    world.raise_alert()
    world.live(50, worker=False)
    assert gaps_sec(world) == [40]


def test_an_alert_that_is_rejected_goes_to_the_log_and_blocks_no_other(world, caplog):
    world.on_alert = lambda: reply(400 if len(world.alerts) == 1 else 200)
    world.raise_alert(number=0)
    world.raise_alert(number=1)
    world.live(10, worker=False)
    assert numbers(world) == [0, 1]
    assert [r.fields["text"] for r in caplog.records if r.levelname == "ERROR"] == [
        "agentcron: A test."
    ]


def test_news_of_the_scheduler_overtakes_disabled_jobs(world):
    world.raise_alert("job_disabled")
    world.raise_alert("scheduler_stale")
    world.live(1, worker=False)
    assert world.events() == ["scheduler_stale", "job_disabled"]


def test_an_alert_whose_sender_died_is_taken_over_with_the_same_id(world):
    world.raise_alert()
    taken = world.engine.transact(take_next)
    world.live(29, worker=False)
    assert world.alerts == []
    world.live(60, worker=False)
    assert [(alert["delivery_id"], alert["attempt"]) for alert in world.alerts] == [(taken.id, 2)]


def test_a_store_that_fails_after_the_send_causes_no_repeat(world):
    def answer_and_fail():
        world.store.away = True
        return reply()

    world.on_alert = answer_and_fail
    world.raise_alert()
    world.live(10, worker=False)
    world.store.away = False
    world.live(60, worker=False)
    assert (len(world.alerts), world.stored()) == (1, [])


def test_a_clock_that_is_set_back_does_not_hold_a_retry(world):
    world.on_alert = lambda: reply(503 if len(world.alerts) == 1 else 200)
    world.raise_alert()
    world.live(1, worker=False)
    world.clock.set(world.start_ms - DAY)
    world.live(1, worker=False)
    assert (len(world.alerts), world.stored()) == (2, [])


def test_what_cannot_be_delivered_is_swept_after_three_days(world):
    world.on_alert = lambda: reply(503)
    job = world.job(catchup_policy="skip", max_runs=1)
    world.downtime(DAY)
    world.live(10)
    assert (world.events()[0], job.read("status")) == ("occurrences_missed", ("completed",))
    world.run(3 * DAY - 60_000)
    assert world.stored()
    world.run(60_000)
    world.alerts.clear()
    world.live(2)
    assert (world.alerts, world.stored()) == ([], [])


@pytest.mark.parametrize(
    ("address", "scheme", "allowed"),
    [
        ("127.0.0.1", "http", True),
        ("10.1.2.3", "http", True),
        ("fd12::1", "http", True),
        ("198.51.100.7", "http", True),
        ("203.0.113.7", "https", False),
        ("fe80::1", "https", False),
        ("93.184.216.34", "https", True),
        ("93.184.216.34", "http", False),
    ],
)
def test_the_guard_adds_the_operators_private_networks(address, scheme, allowed):
    assert alert_guard([ip_network("198.51.100.0/24")]).allows(address, scheme) is allowed
