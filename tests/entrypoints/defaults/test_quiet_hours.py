"""Nobody is woken in quiet hours, and nothing that was owed is lost to them."""

import json
from datetime import date

import pytest
from click.testing import CliRunner

from agentcron import Refusal
from agentcron.core.base.instants import HOUR_MS, format_instant
from agentcron.entrypoints.cli.main import main
from tests.core.subjects import JobSubject, new_world
from tests.entrypoints.targets.rig import Program

HOUR = 3600
OFFICE = {"active_hours": "09:00-18:00"}


class Office(Program):
    """It starts at midnight UTC on Friday 1 January 2027, and notes the hour of each wake-up."""

    def __init__(self):
        super().__init__()
        self.start_ms, self.woken, self.answer = self.clock.now_ms(), [], lambda: None

        @self.handler("agent")
        def agent(trigger):
            self.woken.append((self.clock.now_ms() - self.start_ms) / HOUR_MS)
            return self.answer()

    def add(self, schedule, **fields):
        return self.ensure_job("job", schedule, handler="agent", **OFFICE | fields)

    def at(self, hour):
        return format_instant(self.start_ms + hour * HOUR_MS)

    def sleep(self, hours):
        self.clock.advance(hours * HOUR_MS)
        self.wait(0)

    def outcomes(self):
        return [(run["status"], run["missed_count"]) for run in reversed(self.runs("job"))]


@pytest.fixture
def office():
    office = Office()
    yield office
    office.stop()


def test_what_is_ruled_out_is_no_miss(office):
    job = office.add("0 */4 * * *", skip_holidays="de", skip_dates=[date(2027, 1, 3)])
    assert (job["next_run_at"], job["skip_dates"]) == (office.at(36), ["2027-01-03"])
    assert job["schedule_description"].endswith(
        "only within 09:00-18:00, skipping holidays in DE and 2027-01-03 (UTC)"
    )
    office.wait(96 * HOUR)
    assert office.woken == [36, 40, 84, 88]
    assert office.outcomes() == [("succeeded", 0)] * 4


def test_an_interval_keeps_its_zone_and_its_place(office):
    hourly = {"interval_sec": HOUR, "timezone": "asia/tokyo"}
    job = office.add(hourly, active_hours="22-1")
    assert job["schedule"] == {"interval_sec": HOUR, "timezone": "Asia/Tokyo"}
    office.wait(600)
    assert office.add(job["schedule"], active_hours="10pm-1am") == job
    office.wait(24 * HOUR)
    assert office.woken == [13, 14, 15]


def test_a_catch_up_waits_for_the_morning_and_counts_no_quiet_point(office):
    office.add("0 * * * *")
    office.sleep(47)
    condition = office.condition("job")
    assert (condition["cause"], condition["next_runs"][0]) == ("quiet_hours", office.at(57))
    office.wait(11 * HOUR)
    assert office.woken == [57, 58]
    assert office.outcomes() == [("succeeded", 19), ("succeeded", 0)]


def test_a_backlog_waits_too(office):
    office.add("0 12,17 * * *", catchup_policy="run_all")
    office.sleep(23)
    office.wait(11 * HOUR)
    assert [round(hour) for hour in office.woken] == [33, 33]


@pytest.mark.parametrize("is_asleep", [False, True])
def test_a_retry_waits_for_the_morning(office, is_asleep):
    answers = iter([lambda: 1 / 0, lambda: None])
    office.answer = lambda: next(answers)()
    office.add("59 17 1 * *" if not is_asleep else "0 17 1 * *", retry_base_sec=300)
    office.wait((17 if is_asleep else 18) * HOUR + 1)
    if is_asleep:
        office.sleep(5)
    office.wait(16 * HOUR)
    assert office.woken[1:] == [33]
    assert office.outcomes() == [("succeeded", 0)]


def test_a_timer_waits_and_fires_once(office):
    timer = {"delay_sec": HOUR, "timezone": "Europe/Berlin"}
    assert office.add(timer)["next_run_at"] == office.at(8)
    office.wait(2 * HOUR)
    assert office.add(timer)["next_run_at"] == office.at(8)
    office.wait(8 * HOUR)
    office.add(timer, active_hours="14-18")
    office.wait(48 * HOUR)
    assert office.woken == [8]


def test_a_steered_time_is_postponed(office):
    office.answer = lambda: {"cronjob": {"next_in_sec": 5 * HOUR}}
    office.add("in 10 hours", steerable=True)
    office.wait(34 * HOUR)
    assert [round(hour) for hour in office.woken] == [10, 15, 33]  # A handler takes real time.


def test_a_run_that_someone_asks_for_goes_out(office):
    office.add("0 12 * * *")
    office.run_now("job")
    office.sleep(1)
    assert office.woken == [1]


def test_hours_that_leave_nothing_change_nothing(office):
    job = office.add("0 12 * * *")
    with pytest.raises(Refusal, match="no occurrence"):
        office.add("0 12 * * *", active_hours="13-18")
    assert office.add("0 12 * * *") == job
    assert "active_hours" not in json.dumps(office.add("0 12 * * *", active_hours=None))


def test_the_preview_command_honours_them():
    words = "-z Europe/Berlin --after 2027-01-05T16:00Z -n 2 --active-hours 9-18"
    words += " --interval-sec 3600 --skip-holidays DE-BY --skip-dates 2027-01-07,2027-01-08"
    lines = CliRunner().invoke(main, ["preview", *words.split()]).output.splitlines()
    assert [line[-25:] for line in lines[1:3]] == [
        "2027-01-09T09:00:00+01:00",
        "2027-01-09T10:00:00+01:00",
    ]


def test_the_routes_take_them_and_an_edit_keeps_what_it_omits():
    world, fields = new_world(), OFFICE | {"skip_dates": ["2027-01-01"]}
    body = {"schedule": {"cron": "0 * * * *"}, "after": "2027-01-01T00:00Z", **fields}
    first = world.client.simulate_post("/v1/schedules/preview", json=body).json["occurrences"][0]
    assert "2027-01-02T09:00:00+00:00" in first.values()

    job = JobSubject(world, inbox=True).handle
    schedule = {"interval_sec": 60, "timezone": "Asia/Tokyo"}
    job.call("PATCH", "/settings", {"schedule": schedule, "skip_holidays": "jp", **OFFICE})
    edit = {"schedule": {"interval_sec": 120}, "skip_holidays": None}
    view = job.call("PATCH", "/settings", edit).json
    assert view["schedule_description"] == "Every 2 minutes, only within 09:00-18:00 (Asia/Tokyo)"
    view = job.call("PATCH", "/settings", {"active_hours": None}).json
    assert view["schedule"] == {"interval_sec": 120}
    assert view.keys().isdisjoint({"active_hours", "skip_holidays", "schedule_description"})


def test_an_offer_that_was_slept_through_is_not_taken_until_the_morning():
    it = JobSubject(new_world(), inbox=True)
    it.handle.call("PATCH", "/settings", {"schedule": {"cron": "0 17 * * *"}, **OFFICE})
    hour = it.world.clock.now_ms() // HOUR_MS % 24
    it.world.run(((17 - hour) % 24 + 5) * HOUR_MS)
    assert not (it.take() or {}).get("trigger")
    it.world.run(12 * HOUR_MS)
    assert it.take()["trigger"]["scheduled_at"].endswith("T17:00:00.000Z")
