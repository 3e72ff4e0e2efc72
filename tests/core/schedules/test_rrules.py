from datetime import UTC, datetime
from itertools import islice
from random import Random

import pytest
from dateutil.rrule import rrulestr

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import DAY_MS, from_datetime, parse_instant
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import runs_per_day, same_timing

NOW = parse_instant("2027-01-06T10:00Z", "now")  # A Wednesday.


def read(rrule, timezone=None, now_ms=NOW, current=None):
    return parse_schedule(rrule=rrule, timezone=timezone, now_ms=now_ms, current=current)


def instants(schedule, count, after_ms=NOW):
    return [it.at_ms for it in preview(schedule, after_ms=after_ms, count=count).occurrences]


def local(schedule, count, after_ms=NOW):
    found = preview(schedule, after_ms=after_ms, count=count).occurrences
    return [it.local[5:16].replace("T", " ") for it in found]


def random_rule(random):
    def some(name, values, most=3):
        chosen = random.sample(list(values), random.randint(1, most))
        return f"{name}={','.join(map(str, chosen))}"

    days = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
    unit = random.choice(["MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
    which_days = [[], [some("BYDAY", days)], [some("BYMONTH", range(1, 13))]]
    if unit in ("MONTHLY", "YEARLY"):
        which_days += [
            [some("BYDAY", ["1MO", "-1FR", "2TU", "-2SU"])],
            [some("BYMONTHDAY", [1, 15, 28, -1, -3])],
            ["BYDAY=MO,TU,WE,TH,FR", some("BYSETPOS", [1, 3, -1], 2)],
        ]
    if unit == "YEARLY":
        which_days += [
            [some("BYYEARDAY", [1, 100, -1])],
            [some("BYWEEKNO", [1, 20, -1]), "BYDAY=TH"],
        ]
    # Intervals that share no factor with what the rule picks, so that it always occurs.
    interval = random.choice([1, 11, 13] if unit in ("MINUTELY", "HOURLY") else [1, 2, 5])
    parts = [f"FREQ={unit}", f"INTERVAL={interval}", *random.choice(which_days)]
    if unit == "MONTHLY" and "BYMONTH=" in parts[-1]:
        parts[1] = "INTERVAL=1"
    if "BYSETPOS" not in parts[-1] and random.random() < 0.5:
        parts += [some("BYHOUR", range(24)), some("BYMINUTE", range(60))][
            : 1 + (unit != "MINUTELY")
        ]
    parts += random.choice([[], [f"WKST={random.choice(days)}"], ["COUNT=5"]])
    return f"DTSTART:202702{random.randint(1, 28):02}T091507\nRRULE:{';'.join(parts)}"


def test_without_clock_changes_it_agrees_with_dateutils_own_iterator():
    random = Random(4)
    for text in (random_rule(random) for _ in range(120)):
        theirs = [from_datetime(it.replace(tzinfo=UTC)) for it in islice(rrulestr(text), 8)]
        schedule = read(text)
        assert instants(schedule, 8) == theirs, text
        assert schedule.stretch(NOW, theirs[-1]) == (len(theirs), theirs[-1]), text


@pytest.mark.parametrize(
    ("rrule", "cron"),
    [
        ("FREQ=DAILY;BYHOUR=2;BYMINUTE=30", "30 2 * * *"),
        ("FREQ=DAILY;BYHOUR=1;BYMINUTE=30", "30 1 * * *"),
        ("FREQ=MINUTELY;INTERVAL=15", "*/15 * * * *"),
        ("FREQ=HOURLY", "0 * * * *"),
    ],
)
@pytest.mark.parametrize("night", ["2027-03-14T05:00Z", "2027-11-07T04:00Z"])
def test_it_meets_a_clock_change_as_cron_does(rrule, cron, night):
    zone, after_ms = "America/New_York", parse_instant(night, "after")
    expected = instants(parse_schedule(cron=cron, timezone=zone, now_ms=NOW), 16, after_ms)
    assert instants(read(rrule, zone), 16, after_ms) == expected


def test_a_start_gives_its_zone_and_the_description_says_it_all():
    schedule = read("DTSTART;TZID=Asia/Tokyo:20270108T090000\nRRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=2")
    assert local(schedule, 5) == ["01-08 09:00", "01-22 09:00"]
    assert describe(schedule) == (
        "At 09:00, every 2 weeks, on Friday, from Friday 8 January 2027 at 09:00, "
        "until Friday 22 January 2027 at 09:00 (Asia/Tokyo)"
    )


def test_an_old_start_counts_the_interval_without_a_walk_from_it():
    schedule = read("DTSTART:19700101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=7")
    assert schedule.next_after(NOW) == NOW - NOW % 420_000 + 420_000
    assert runs_per_day(schedule) == 206


@pytest.mark.parametrize(
    "typed",
    [
        *("rrule:freq=weekly;byday=mo,fr;byhour=9;", "FREQ=WEEKLY; BYDAY=MO, FR; BYHOUR=09\r\n"),
        *(
            "\u201cFREQ=WEEKLY;BYDAY=MO,FR;BYHOUR=9\u201d",
            "\ufeffFREQ=WEEKLY;BYDAY=FR,MO;BYHOUR=9.",
        ),
        "FREQ=WEEKLY;\u00a0BYDAY=MO,FR;BYHOUR=9",
    ],
)
def test_a_rule_as_people_paste_it(typed):
    assert same_timing(read(typed), read("FREQ=WEEKLY;BYDAY=MO,FR;BYHOUR=9"))


@pytest.mark.parametrize(
    "rrule", ["FREQ=WEEKLY;INTERVAL=2;BYHOUR=9", "FREQ=DAILY;COUNT=12", "FREQ=MONTHLY;BYHOUR=20"]
)
def test_the_same_rule_again_keeps_its_days_even_in_another_zone(rrule):
    first, later_ms = read(rrule), NOW + 8 * DAY_MS
    assert local(read(rrule, now_ms=later_ms), 9, later_ms) != local(first, 9, later_ms)
    assert read(rrule, now_ms=later_ms, current=first) == first
    moved = read(rrule, "Asia/Tokyo", later_ms, first)
    assert (moved.timezone, local(moved, 9, later_ms)) == ("Asia/Tokyo", local(first, 9, later_ms))


def test_an_end_in_utc_stays_where_it_is_in_another_zone():
    rrule = "FREQ=DAILY;UNTIL=20270201T000000Z"
    end_ms = from_datetime(datetime(2027, 2, 1, tzinfo=UTC))
    assert read(rrule, "Asia/Tokyo", current=read(rrule)).ends_at_ms == end_ms


@pytest.mark.parametrize(
    ("rrule", "said"),
    [
        ("FREQ=SECONDLY", "at least 60 seconds apart"),
        ("FREQ=MINUTELY;BYSECOND=0,30", "at least 60 seconds apart"),
        ("FREQ=DAYLY", "DAILY"),
        ("FREQ=DAILY;BYHOURS=9", "unknown part 'BYHOURS'"),
        ("FREQ=DAILY;INTERVAL=0", "'0' in INTERVAL"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "no occurrence"),
        ("FREQ=HOURLY;INTERVAL=2;BYHOUR=1", "no occurrence"),
        ("FREQ=DAILY;UNTIL=20200101", "Move its start or its end"),
        ("DTSTART:20200101T000000 FREQ=DAILY;COUNT=3", "Move its start or its end"),
        ("FREQ=DAILY;COUNT=1000000", "not reached in 50 years"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20400101", "keep one"),
        ("RRULE:FREQ=DAILY\nEXDATE:20400101T090000", "only one RRULE"),
        ("DTSTART;TZID=Mars/Olympus:20280101T090000 FREQ=DAILY", "unknown zone"),
        ("DTSTART;TZID=Asia/Tokyo:20280101T090000 FREQ=DAILY", "DTSTART in Asia/Tokyo"),
        ("DTSTART:00010101T000000 FREQ=DAILY", "schedule.rrule"),
        ("FREQ=DAILY;UNTIL=99991231T235959Z;" + " " * 500 + "BYHOUR=1", "at most 500"),
    ],
)
def test_refusals(rrule, said):
    with pytest.raises(Refusal) as caught:
        read(rrule, "UTC")
    assert caught.value.details == {"field": "schedule.rrule"}
    assert said in caught.value.message
