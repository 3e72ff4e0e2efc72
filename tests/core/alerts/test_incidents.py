from types import SimpleNamespace

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.core.alerts.reports import report_missed
from agentcron.core.assembly import open_engine
from agentcron.core.jobs.events import RunEnded
from agentcron.core.jobs.runs import Run
from tests.core.alerts.rig import AlertingWorld
from tests.core.subjects import NamedSubject
from tests.support.agents import AgentWorld
from tests.support.world import DAY, HOUR, KEY, MINUTE, reply

STALE, RECOVERED, MISSED = "scheduler_stale", "scheduler_recovered", "occurrences_missed"


@pytest.fixture
def world():
    return AlertingWorld(creates_per_minute=0)


def log_miss(world, due_at_ms):
    run = Run(id="run", number=0, scheduled_at_ms=due_at_ms, missed_count=1)
    run.status, run.final_reason = "missed", "catchup_skipped"
    world.engine.transact(lambda tx: report_missed(tx, RunEnded(None, run)))


def test_each_disabling_is_one_alert_whose_text_holds_nothing_of_the_callers(world):
    world.on_trigger = lambda _: reply(404)
    job = world.job(schedule={"interval_sec": 7200}, name="<!channel>")
    world.run(2 * DAY)
    world.live(10)

    def disablings():
        return [alert for alert in world.alerts if alert["payload"]["event"] == "job_disabled"]

    [alert] = disablings()
    assert alert["payload"] == {
        "event": "job_disabled",
        "job_id": job.id,
        "name": "<!channel>",
        "consecutive_failures": 20,
        "last_failure": "http_404",
    }
    assert job.id in alert["text"]
    assert not any("channel" in alert["text"] for alert in world.alerts)

    job.call("POST", "/resume")
    world.run(2 * DAY)
    world.live(10)
    assert len({alert["delivery_id"] for alert in disablings()}) == len(disablings()) == 2
    assert world.stored() == []


def test_an_outage_is_one_alert_however_many_jobs_miss_and_the_next_is_another(world):
    for _ in range(30):
        world.job(catchup_policy="skip")
    for _ in range(2):
        world.downtime(HOUR + 30_000)
        world.live(2)
        world.restart_alerters()
        world.live(28)

    assert world.events() == [MISSED, MISSED]
    assert [alert["payload"]["missed_count"] for alert in world.alerts] == [30 * 59] * 2


def test_misses_that_are_logged_hours_after_their_outage_belong_to_it(world):
    log_miss(world, world.start_ms - 5 * HOUR)
    world.live(10)
    world.run(2 * HOUR)
    log_miss(world, world.start_ms - MINUTE)
    world.live(10)
    assert world.events() == [MISSED]


def test_misses_that_keep_coming_are_one_incident_that_is_alerted_promptly(world):
    for second in range(900):
        log_miss(world, world.clock.now_ms())
        world.live(1)
        assert world.events() == ([MISSED] if second >= 30 else [])


def test_a_clock_that_is_set_back_hides_no_later_incident(world):
    for now_ms in (world.start_ms, world.start_ms - DAY):
        world.clock.set(now_ms)
        log_miss(world, now_ms - MINUTE)
        world.live(10)
    assert world.events().count(MISSED) == 2


def test_alerters_that_race_raise_one_alert(world):
    log_miss(world, world.start_ms)
    first, second, _ = world.alerters

    def let_the_other_in():
        world.store.before_commit = lambda: None
        second.step()

    for _ in range(45):
        world.store.before_commit = let_the_other_in
        first.step()
        world.clock.advance(1000)
    assert world.events() == [MISSED, STALE]
    assert world.alerts[0]["payload"]["missed_count"] == 1


def test_a_named_schedules_skipped_periods_count():
    world = AgentWorld(alerts_enabled=True)
    world.uses_additions = True
    NamedSubject(world)
    world.downtime(10 * MINUTE)
    world.run()
    assert sum(world.store.tallies("alert-misses").values()) == 9


@pytest.mark.parametrize("option", [{"max_runs_per_day": 1}, {"completion_timeout_sec": 3600}])
def test_what_a_jobs_own_options_withhold_is_no_incident(world, option):
    world.uses_additions = True
    world.on_trigger = lambda _: reply(202)
    job = world.job(**option)
    world.live(200)
    assert ("missed",) in job.runs("status")
    assert (world.alerts, world.stored()) == ([], [])


def test_nothing_is_stored_with_alerts_off():
    world = AlertingWorld(alerts_enabled=False)
    world.on_trigger = lambda _: reply(404)
    job = world.job(schedule={"interval_sec": 7200}, catchup_policy="skip")
    world.downtime(5 * HOUR)
    world.run(2 * DAY)
    assert ("missed",) in job.runs("status")
    assert job.read("status") == ("disabled",)
    assert world.stored() == []


def test_a_dead_worker_is_one_alert_and_its_return_another_across_restarts(world):
    for earlier in ([], [STALE, RECOVERED]):
        world.live(3)
        died_at = world.at(world.clock.now_ms() - world.start_ms)
        world.live(35, worker=False)
        assert world.events() == earlier
        world.live(1, worker=False)
        assert world.events() == [*earlier, STALE]
        world.restart_alerters()
        world.live(100, worker=False)
        world.restart_alerters()
        world.live(3)

        assert world.events() == [*earlier, STALE, RECOVERED]
        stale, recovered = world.alerts[-2:]
        assert stale["payload"]["last_heartbeat_at"] == died_at
        assert recovered["payload"]["stale_alert_id"] == stale["delivery_id"]
    assert world.stored() == []


def test_a_worker_that_never_starts_is_stale(world):
    world.live(35, worker=False)
    assert world.alerts == []
    world.live(1, worker=False)
    assert [alert["payload"] for alert in world.alerts] == [
        {"event": STALE, "last_heartbeat_at": None}
    ]


def test_only_a_process_that_watches_the_heartbeat_calls_it_stale(world):
    world.restart_alerters(watches_heartbeat=False)
    world.live(60, worker=False)
    assert world.alerts == []


def test_waking_from_sleep_is_no_incident(world):
    world.live(3)
    world.clock.advance(DAY)
    world.live(3, worker=False)
    world.live(10)
    assert world.alerts == []


def test_the_stores_return_is_no_incident(world):
    world.live(3)
    world.live(32, worker=False)
    world.store.away = True
    world.live(60, worker=False)
    world.store.away = False
    world.live(2, worker=False)
    world.live(10)
    assert world.alerts == []


def test_an_api_whose_clock_is_wrong_does_not_call_a_live_worker_stale(world):
    clock = SimpleNamespace(
        now_ms=lambda: world.clock.now_ms() + HOUR, monotonic_ms=world.clock.monotonic_ms
    )
    engine = open_engine(world.store, clock, AesGcmCipher([KEY]), world.engine.policy)
    world.alerters.append(world.new_alerter(engine=engine))
    world.live(60)
    assert (world.alerts, world.stored()) == ([], [])
