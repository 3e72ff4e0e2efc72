from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from agentcron.core.base.instants import from_datetime, parse_instant
from agentcron.core.schedules.other_schedulers import refuse_ambiguous
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.vixie import from_vixie

START = datetime(2027, 1, 1, tzinfo=UTC)
START_MS = from_datetime(START)
LIMITS = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 7)]


def ours(expression, count, zone="UTC", after_ms=START_MS - 1):
    members = from_vixie(expression, "").members
    schedule = parse_schedule(**members, timezone=zone, now_ms=START_MS)
    refuse_ambiguous(schedule, "schedule.cron")
    return [it.at_ms for it in preview(schedule, after_ms=after_ms, count=count).occurrences]


def numbers(text, lowest, highest):
    found = set()
    for item in text.split(","):
        span, _, step = item.partition("/")
        ends = [lowest, highest] if span == "*" else list(map(int, span.split("-")))
        found.update(range(ends[0], ends[-1] + 1, int(step or 1)))
    return sorted(found)


def by_crontab_5(expression, days):
    fields = expression.split()
    minutes, hours, dates, months, weekdays = (
        numbers(text, *limits) for text, limits in zip(fields, LIMITS, strict=True)
    )
    join = all if "*" in (fields[2][0], fields[4][0]) else any
    for day in (START + timedelta(ahead) for ahead in range(days)):
        is_weekday = day.isoweekday() % 7 in {number % 7 for number in weekdays}
        if day.month in months and join([day.day in dates, is_weekday]):
            day_ms = from_datetime(day)
            for hour in hours:
                yield from (day_ms + (hour * 60 + it) * 60_000 for it in minutes)


def random_field(random, lowest, highest):
    def item():
        low, high = sorted(random.choices(range(lowest, highest + 1), k=2))
        step = random.choice([1, 2, 3, 5, 7, 15, 90])
        span = random.choice(["*", f"{low}-{high}", f"{low}-{highest}", f"{lowest}-{highest}"])
        return random.choice([span, f"{span}/{step}", str(low)])

    return ",".join(item() for _ in range(random.choice([1, 1, 2])))


def test_it_runs_when_a_search_by_the_manuals_rules_says():
    random = Random(7)
    for _ in range(400):
        expression = " ".join(random_field(random, *limits) for limits in LIMITS)
        if expected := list(by_crontab_5(expression, 70)):
            members = from_vixie(expression, "").members
            schedule = parse_schedule(**members, now_ms=START_MS)
            refuse_ambiguous(schedule, "schedule.cron")
            assert schedule.next_after(START_MS - 1) == expected[0], expression
            assert schedule.stretch(START_MS - 1, expected[-1]) == (len(expected), expected[-1])


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 1,15 * fri", [1, 8, 15, 22]),
        ("0 0 1-31/2 * mon", [1, 3, 4, 5]),
        ("0 0 */2 * mon", [11, 25, 32, 46]),
        ("0 0 1-7 * */7", [3, 38, 66, 94]),
        ("0 0 * * fri-sun", [1, 2, 3, 8]),
    ],
)
def test_the_two_day_fields(expression, days):
    assert ours(expression, 4) == [from_datetime(START + timedelta(day - 1)) for day in days]


@pytest.mark.parametrize("times", ["*/20 1-3", "* 1", "30 *", "30 1,2"])
@pytest.mark.parametrize("night", ["2027-03-14T05:00Z", "2027-11-07T04:00Z"])
def test_a_rule_for_both_days_meets_a_clock_change_as_the_line_did(times, night):
    zone, after_ms = "America/New_York", parse_instant(night, "after")

    def that_night(found):
        return [at_ms for at_ms in found if at_ms < after_ms + 12 * 3_600_000]

    expected = that_night(ours(f"{times} 7,14 * *", 130, zone, after_ms))
    assert that_night(ours(f"{times} 7,14 * */7", 130, zone, after_ms)) == expected != []


def test_a_random_value_is_in_its_range_and_stays_the_same():
    chosen = [from_vixie("10~20 ~ * * *", f"job {n}").members["cron"] for n in range(50)]
    assert {int(it.split()[0]) for it in chosen} == set(range(10, 21))
    assert from_vixie("10~20 ~ * * *", "job 0").members["cron"] == chosen[0]
