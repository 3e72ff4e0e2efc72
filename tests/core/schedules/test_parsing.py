import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import parse_instant
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import Cron, Interval, Once, same_timing

NOW = parse_instant("2027-01-01T00:00:00.600Z", "now")


def parse(**members):
    return parse_schedule(now_ms=NOW, **members)


def refusal(field, **members):
    with pytest.raises(Refusal) as caught:
        parse(**members)
    assert caught.value.details == {"field": field}
    return caught.value.message


def test_each_kind():
    assert parse(cron=" 0  9 * * Mon\n") == Cron("0  9 * * Mon", "UTC", "job")
    assert parse(cron="@daily", timezone=" asia/TOKYO ").timezone == "Asia/Tokyo"
    assert parse(interval_sec=60) == Interval(60, NOW)
    assert parse(interval_sec=31_622_400) == Interval(31_622_400, NOW)
    assert parse(run_at="2027-01-01T01:00:00.601+01:00") == Once(NOW + 1)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("0\u00a09\u202f*\u3000*\t*", "0 9 * * *"),
        ("00 09 01 JUL *", "0 9 1 7 *"),
        ("0 0 * nov-FEB wed", "0 0 * 1,2,11,12 3"),
        ("*/60 */24 * * *", "0 0 * * *"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 * * 7-2", "0 0 * * 0,1,2"),
        ("5-5/2 9-9 * january-JAN 7-0", "5 9 * 1 0"),
        ("59/15 0 * * MON-MON", "59 0 * * 1"),
        ("0 0 * * MON,MON#2,FRI#3", "0 0 * * 1#1,1#2,1#3,1#4,1#5,5#3"),
        ("0 0 *,L * *", "0 0 * * *"),
        ("0 0 * * 7#1", "0 0 * * sunday#1"),
    ],
)
def test_spellings(typed, clean):
    assert same_timing(parse(cron=typed), parse(cron=clean))


@pytest.mark.parametrize(
    ("members", "field", "advice"),
    [
        ({}, "schedule", "but has none"),
        ({"cron": "@daily", "interval_sec": 0}, "schedule", "has cron and interval_sec"),
        ({"interval_sec": 60, "timezone": "UTC"}, "schedule.timezone", "only goes with cron"),
        ({"interval_sec": 59}, "schedule.interval_sec", "from 60"),
        ({"interval_sec": 31_622_401}, "schedule.interval_sec", "to 31622400"),
        ({"run_at": "2027-01-01T00:00:00.600Z"}, "schedule.run_at", "in the future"),
        ({"run_at": "2030-01-01T00:00:00"}, "schedule.run_at", "offset"),
    ],
)
def test_refused_members(members, field, advice):
    assert advice in refusal(field, **members)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        (" ", "but has 0"),
        ("0 0 9 * * *", "no field for seconds"),
        ("0, 30 9 * * *", "Remove the spaces"),
        ("TZ=UTC 0 9 * * *", "Give the zone in timezone"),
        ("\u0665 * * * *", "ARABIC-INDIC DIGIT FIVE"),
        ("0 9 * * 1\u20135", "EN DASH"),
        ("0 9 * * *\u200b", "ZERO WIDTH SPACE"),
        ("0 9 * * \ud800", "U+D800"),
        ("'0 9 * * *'", "without quotes"),
        ("60 * * * *", "minute field: use a number from 0 to 59"),
        ("1_0 * * * *", "from 0 to 59"),
        ("0 0 0 * *", "from 1 to 31"),
        ("0 0 * * 8", "from 0 to 7"),
        ("0 0 * * tues", "Did you mean 'Tuesday'?"),
        ("*/90 * * * *", "use an interval"),
        ("*/0 * * * *", "at least 1"),
        ("1, * * * *", "remove a comma"),
        ("H/5 * * * *", "hashed (H)"),
        ("0 0 1-5W * *", "W follows one day"),
        ("0 0 * * 5W", "W follows one day"),
        ("0 0 32W * *", "from 1 to 31"),
        ("0 0 * * 8L", "from 0 to 7"),
        ("0 0 L-3 * *", "L stands alone"),
        ("0 0 * * L", "follows a day of the week"),
        ("0 0 20-L * *", "from 1 to 31"),
        ("0 0 * * MON-FRI#2", "one weekday"),
        ("? 0 * * *", "two day fields"),
        ("0 0 1#1 * *", "only fits the day-of-week"),
        ("0 0 * * MON#6", "week from 1 to 5"),
        ("0 0 30 2 *", "day that the month has"),
        ("@reboot", "use run_at"),
        ("@dayly", "Did you mean '@daily'?"),
        ("@daily 9", "text after @daily"),
        ("@every 5m", "use interval_sec"),
        ("9" * 5000 + " * * * *", "at most 200 characters"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_refused_expressions(expression, advice):
    assert advice in refusal("schedule.cron", cron=expression)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("0 0 29 2 1", "Both day fields"),
        ("30 2 8-14 3 0", "skip that time"),
        ("@every", "each with a unit"),
        ("@every 1.5h", "whole numbers"),
        ("@every -5m", "whole numbers"),
        ("@every 60000ms", "each with a unit"),
        ("@every 59s", "from 60 seconds"),
        ("@every 2928d 1s", "2,928 days"),
        ("@every " + "9" * 150 + "d", "2,928 days"),
    ],
)
def test_refused_in_the_named_dialect(expression, advice):
    members = {"cron": expression, "timezone": "America/New_York", "dialect": "named"}
    assert advice in refusal("schedule.cron", **members)


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [("2h 30m", 9000), ("2H30M", 9000), (" 90 m", 5400), ("60s", 60), ("2928d", 252_979_200)],
)
def test_every(duration, seconds):
    assert parse(cron=f"@every {duration}", dialect="named") == Interval(seconds, NOW - 600)


@pytest.mark.parametrize(
    ("zone", "advice"),
    [
        ("Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ("Berlin", "Did you mean 'Europe/Berlin'?"),
        ("new york", "Did you mean 'America/New_York'?"),
        ("America/New York", "Did you mean 'America/New_York'?"),
        ("Asia/Sydney", "Did you mean 'Australia/Sydney'?"),
        ("PST", "'America/Los_Angeles'"),
        ("Eastern Standard Time", "'America/New_York'"),
        ("EST+5", "An offset"),
        ("UTC +2", "An offset"),
        ("+05:30", "An offset"),
        ("", "Use a name such as"),
        ("localtime", "Use a name such as"),
        ("../zones", "IANA time zone"),
    ],
)
def test_refused_zones(zone, advice):
    assert advice in refusal("schedule.timezone", cron="@daily", timezone=zone)


TOKENS = st.sampled_from([*"*?,-/#0157LW", "31", "mon", "feb"])
FIELD = st.just("*") | st.lists(TOKENS, min_size=1, max_size=3).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.tuples(*[FIELD] * 5).map(" ".join) | st.text(), st.sampled_from(["job", "named"]))
def test_any_text_is_previewed_or_refused(expression, dialect):
    try:
        schedule = parse(cron=expression, dialect=dialect)
    except Refusal as refused:
        assert refused.message.startswith("schedule.cron ")
    else:
        assert preview(schedule, after_ms=NOW, count=1).occurrences[0].at_ms > NOW
