import msgspec
import pytest

from agentcron.core.base.instants import DAY_MS, parse_instant
from agentcron.core.schedules.schedule import (
    Cron,
    Interval,
    Once,
    Schedule,
    runs_per_day,
    same_timing,
)

NOW = parse_instant("2027-01-01T00:00:00Z", "now")


def cron(expression, zone="Europe/Berlin", dialect="job"):
    return Cron(expression, zone, dialect)


@pytest.mark.parametrize("schedule", [cron("@daily"), Interval(60, 5), Once(7)])
def test_survives_storage(schedule):
    assert msgspec.json.decode(msgspec.json.encode(schedule), type=Schedule) == schedule


def test_an_interval_stays_on_its_grid():
    interval = Interval(60, 500)
    asked = [-100_000, 500, 60_499, 60_500, 179_000]
    assert list(map(interval.next_after, asked)) == [60_500, 60_500, 60_500, 120_500, 180_500]
    assert interval.stretch(-100_000, 180_500) == (3, 180_500)
    assert interval.stretch(60_500, 180_499) == (1, 120_500)
    assert interval.stretch(0, 60_499) == interval.stretch(999_000, 0) == (0, None)


def test_a_one_time_schedule_occurs_once():
    once = Once(100)
    assert (once.next_after(99), once.next_after(100)) == (100, None)
    assert once.stretch(99, 100) == (1, 100)
    assert once.stretch(100, 200) == once.stretch(0, 99) == (0, None)


def test_starting():
    assert Interval(60, 0).started_at(NOW) == Interval(60, NOW)
    assert Once(NOW).started_at(NOW) == Once(NOW + 1000)
    assert Once(NOW + 1).started_at(NOW) == Once(NOW + 1)
    assert cron("@daily").started_at(NOW) == cron("@daily")


@pytest.mark.parametrize(("dialect", "size"), [("job", 525_600), ("named", 525_540)])
def test_counts_a_year_of_minutes(dialect, size):
    end = NOW + 365 * DAY_MS
    assert cron("* * * * *", dialect=dialect).stretch(NOW, end) == (size, end)


def test_a_leap_day_is_found_across_a_century():
    after = parse_instant("2096-02-29T00:00:00Z", "after")
    assert cron("0 0 29 2 *", "UTC").next_after(after) == parse_instant("2104-02-29T00:00Z", "at")


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (cron("@weekly"), cron("0  0 ? * SUN"), True),
        (cron("0 9 * * 1-5"), cron("0 9 * 1-12 fri,mon-thu"), True),
        (cron("0 0 1-31 * 1"), cron("@daily"), True),
        (cron("0 0 * * MON#1", dialect="named"), cron("0 0 1-7 * 1", dialect="named"), True),
        (cron("0 * * * *", "UTC"), cron("0 0-23 * * *", "UTC"), True),
        (cron("0 * * * *"), cron("0 0-23 * * *"), False),
        (cron("0 0 L * *"), cron("0 0 31 * *"), False),
        (cron("0 0 * * *"), cron("1 0 * * *"), False),
        (cron("@daily"), cron("@daily", "UTC"), False),
        (Interval(60, 0), Interval(60, 9), True),
        (Interval(60, 0), Interval(61, 0), False),
        (Interval(60, 0), cron("* * * * *"), False),
        (Once(1), Once(1), True),
        (Once(1), Once(2), False),
    ],
)
def test_same_timing(a, b, same):
    assert same_timing(a, b) is same_timing(b, a) is same


def test_runs_per_day_is_the_busiest_day():
    schedules = [cron("* * * * *"), cron("0,30 9 1 1 *"), Interval(7000, 0), Interval(10**6, 0)]
    assert [runs_per_day(schedule) for schedule in [*schedules, Once(1)]] == [1440, 2, 13, 1, 0]
