"""Quiet hours and days off, against a search that looks at every occurrence."""

import random
from calendar import monthrange
from datetime import date, timedelta

import holidays
import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, parse_instant
from agentcron.core.jobs.quiet_fields import quiet_fields, read_when
from agentcron.core.schedules.schedule import Cron, Interval
from agentcron.core.schedules.timing import Timing
from agentcron.core.schedules.zones import clock_changes, local_time

NOW = parse_instant("2027-01-01T00:00:00Z", "now")
ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]
SCHEDULES = [
    {"cron": "*/20 * * * *"},
    {"cron": "0,30 0-3,23 * * *"},
    {"cron": "50 8,17 * * MON-FRI"},
    {"rrule": "FREQ=HOURLY;INTERVAL=5;BYSECOND=30"},
    {"phrase": "every 47 minutes"},
    {"interval_sec": 3601},
]


def timing_of(schedule, now_ms=NOW, job_id="job", **fields):
    schedule, options = read_when({"schedule": schedule, **fields}, now_ms)
    return Timing(schedule, options.offset_ms(job_id, schedule), None, None, None, options.quiet)


def listed(timing, after_ms, until_ms):
    while (after_ms := timing.next_after(after_ms)) is not None and after_ms <= until_ms:
        yield after_ms


def read(**fields):
    return quiet_fields(timing_of({"cron": "* * * * *"}, **fields).quiet)


@pytest.mark.parametrize("seed", range(120))
def test_it_agrees_with_a_look_at_every_occurrence(seed):
    dice = random.Random(seed)
    zone = dice.choice(ZONES)
    change = dice.choice(list(clock_changes(zone, NOW, NOW + 365 * DAY_MS)))
    start_ms = change.at_ms - dice.randrange(4 * DAY_MS)
    end_ms = start_ms + 7 * DAY_MS
    first, last = dice.sample([0, 30, 90, 120, 150, 180, 540, 1080, 1410], 2)
    skipped = local_time(zone, start_ms).date() + timedelta(dice.randrange(7))
    fields = {
        "active_hours": "-".join(f"{at // 60:02}:{at % 60:02}" for at in (first, last)),
        "skip_dates": [str(skipped)],
        "skip_holidays": "DE-BY",
        "jitter_sec": dice.choice([0, 3600]),
    }
    members = dice.choice(SCHEDULES) | {"timezone": zone}
    bavarian = holidays.country_holidays("DE", subdiv="BY")

    def is_open(at_ms):
        at = local_time(zone, at_ms)
        is_active = (at.hour * 60 + at.minute - first) % 1440 < (last - first) % 1440
        return is_active and at.date() != skipped and at.date() not in bavarian

    try:
        timing = timing_of(members, start_ms, f"job{seed}", **fields)
    except Refusal:
        assert not any(map(is_open, listed(timing_of(members, start_ms), start_ms, end_ms)))
        return
    every = list(listed(timing._replace(quiet=None), start_ms, end_ms))
    expected = list(filter(is_open, every))
    assert list(listed(timing, start_ms, end_ms)) == expected
    for _ in range(10):
        low, high = sorted(dice.choice([*every, start_ms + 1]) - dice.randrange(2) for _ in "ab")
        within = [at for at in expected if low < at <= high]
        assert timing.stretch(low, high) == (len(within), max(within, default=None))
    if not isinstance(timing.schedule, Interval):  # Jitter neither drops a run nor adds one.
        assert expected == [at for at in every if is_open(at - timing.offset_ms)]


@pytest.mark.parametrize("place", ["DE-BY", "US", "JP"])
@pytest.mark.parametrize(
    ("schedule", "position"),
    [
        ({"phrase": "last business day of the month at 17:00"}, -1),
        ({"phrase": "first business day of the month at 8"}, 0),
        ({"rrule": "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=3"}, 2),
        ({"cron": "0 9 LW * *"}, -1),
        ({"cron": "0 9 1W * *"}, 0),
    ],
)
def test_a_business_day_moves_and_is_not_dropped(place, schedule, position):
    own = {date(2027, 1, 1) + timedelta(n) for n in random.Random(1).sample(range(730), 150)}
    timing = timing_of(schedule, skip_holidays=place, skip_dates=list(map(str, own)))
    off = holidays.country_holidays(place[:2], subdiv=place[3:] or None)
    expected = []
    for year, month in ((year, month) for year in (2027, 2028) for month in range(1, 13)):
        days = (date(year, month, n + 1) for n in range(monthrange(year, month)[1]))
        work = [day for day in days if day.weekday() < 5 and day not in off and day not in own]
        expected.append(work[position])
    end_ms = NOW + 731 * DAY_MS - 1
    assert [local_time("UTC", at).date() for at in listed(timing, NOW, end_ms)] == expected
    assert timing.stretch(NOW, end_ms).size == 24


def test_a_week_of_minutes_is_counted_a_day_at_a_time(monkeypatch):
    timing, calls, real = timing_of({"cron": "* * * * *"}, active_hours="9-18"), [], Cron.stretch
    monkeypatch.setattr(Cron, "stretch", lambda *given: calls.append(1) or real(*given))
    last_ms = NOW + 6 * DAY_MS + 1079 * MINUTE_MS
    assert (timing.stretch(NOW, NOW + 7 * DAY_MS), len(calls)) == ((7 * 540, last_ms), 7)


@pytest.mark.parametrize(
    ("schedule", "count"),
    [
        ({"cron": "*/10 * * * *"}, 54),
        ({"phrase": "every 10 minutes"}, 54),
        ({"rrule": "FREQ=MINUTELY;INTERVAL=10"}, 54),
        ({"rrule": "FREQ=DAILY;BYHOUR=8,9,17,18"}, 2),
    ],
)
def test_the_busiest_day_counts_only_active_hours(schedule, count):
    timing = timing_of(schedule, active_hours="9-18")
    assert timing.quiet.runs_per_day(timing.schedule) == count


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ("09:00-18:00", ["9-18", "9am-6pm", " 9 AM to 6 P.M. ", "9:00 \u2013 18:00", "0900-1800"]),
        ("09:00-18:00", ["from 9 to 6pm", "between 9.00 and 18.00", "9h-18h", "9\xa0-\xa018 Uhr"]),
        ("22:00-06:00", ["22-6", "10pm-6am", "22:00:00..06:00:00"]),
        ("12:00-24:00", ["noon until midnight", "12-24", "12:00-00:00"]),
        ("09:00-12:30, 13:00-18:00", ["13-18,9-12:30"]),
    ],
)
def test_hours_as_people_type_them(meant, spellings):
    for text in [meant, *spellings]:
        assert read(active_hours=text) == {"active_hours": meant}


def test_places_and_dates_as_people_type_them():
    for text in ("DE-BY", " de_by ", "DE/BY", "Germany, Bayern", "DEU BY"):
        assert read(skip_holidays=text) == {"skip_holidays": "DE-BY"}
    for text in ("uk", "United Kingdom"):
        assert read(skip_holidays=text) == {"skip_holidays": "GB"}
    assert read(skip_dates=["2027-12-24 to 2028-01-02, 2027/5/6", "2027-05-06"]) == {
        "skip_dates": ["2027-05-06", "2027-12-24..2028-01-02"]
    }


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"active_hours": "9-5"}, "05:00 or 17:00"),
        ({"active_hours": "9-9"}, "ends where it starts"),
        ({"active_hours": "24:00-00:00"}, "ends where it starts"),
        ({"active_hours": "9-25"}, "no time of day"),
        ({"active_hours": "daytime"}, "such as 09:00-18:00"),
        ({"skip_holidays": "Germny"}, "germany"),
        ({"skip_holidays": "DE-XX"}, "DE-BY"),
        ({"skip_holidays": " "}, "such as US"),
        ({"skip_dates": ["24.12.2027"]}, "like 2040-12-24"),
        ({"skip_dates": ["2027-02-30"]}, "not in the calendar"),
        ({"skip_dates": ["2027-02-03..2027-02-01"]}, "ends before"),
        ({"skip_dates": ["0001-01-01..9999-12-31"]}, "no occurrence"),
        ({"schedule": {"cron": "0 18 * * *"}, "active_hours": "9-18"}, "no occurrence"),
        ({"schedule": {"cron": "0 9 25 12 *"}, "skip_holidays": "DE"}, "no occurrence"),
        ({"schedule": {"phrase": "every 24 hours"}, "active_hours": "9-18"}, "no occurrence"),
        ({"schedule": {"interval_sec": 60}, "active_hours": "9-18"}, "Give schedule.timezone"),
    ],
)
def test_a_refusal_names_the_cause(fields, words):
    with pytest.raises(Refusal, match=words):
        read_when({"schedule": {"cron": "* * * * *"}} | fields, NOW)
