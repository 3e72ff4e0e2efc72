import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import DAY_MS, parse_instant
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import same_timing
from agentcron.core.schedules.when import schedule_fields
from agentcron.core.schedules.zones import local_time

ZONE = "Europe/Berlin"
NOW = parse_instant("2027-01-06T10:00+01:00", "now")  # A Wednesday.


def read(when, now_ms=NOW, timezone=ZONE, current=None):
    fields = schedule_fields(when)
    return parse_schedule(**fields, timezone=timezone, now_ms=now_ms, current=current)


def times(schedule, count=3, after_ms=NOW):
    found = preview(schedule, after_ms=after_ms, count=count).occurrences
    return [it.local[5:16].replace("T", " ") for it in found]


def refusal(when, **more):
    with pytest.raises(Refusal) as caught:
        read(when, **more)
    assert caught.value.details == {"field": "schedule.phrase"}
    return caught.value.message


@pytest.mark.parametrize(
    ("phrase", "description", "expected"),
    [
        ("in 20 minutes", "Once, on Wednesday 6 January 2027 at 10:20", ["01-06 10:20"]),
        ("tomorrow at 9", "Once, on Thursday 7 January 2027 at 09:00", ["01-07 09:00"]),
        (
            "every 90 minutes",
            "Every 1 hour and 30 minutes",
            ["01-06 11:30", "01-06 13:00", "01-06 14:30"],
        ),
        (
            "weekdays at 9am",
            "At 09:00, on Monday to Friday",
            ["01-07 09:00", "01-08 09:00", "01-11 09:00"],
        ),
        (
            "every Monday and Thursday at 8:30",
            "At 08:30, on Monday and Thursday",
            ["01-07 08:30", "01-11 08:30", "01-14 08:30"],
        ),
        (
            "every 20 minutes from 9 to 17 on weekdays",
            "Every 20 minutes from 09:00 to 17:00, on Monday to Friday",
            ["01-06 10:20", "01-06 10:40", "01-06 11:00"],
        ),
        (
            "every other Friday at 9",
            "At 09:00, every 2 weeks, on Friday",
            ["01-08 09:00", "01-22 09:00", "02-05 09:00"],
        ),
        (
            "first Monday of the month at noon",
            "At 12:00, on the first Monday of the month",
            ["02-01 12:00", "03-01 12:00", "04-05 12:00"],
        ),
        (
            "last business day of the month at 17:00",
            "At 17:00, on the last weekday of the month",
            ["01-29 17:00", "02-26 17:00", "03-31 17:00"],
        ),
        (
            "first business day of the month at 8",
            "At 08:00, on the first weekday of the month",
            ["02-01 08:00", "03-01 08:00", "04-01 08:00"],
        ),
        (
            "every day at 9:15 and 5:30pm",
            "At 09:15 and 17:30, every day",
            ["01-06 17:30", "01-07 09:15", "01-07 17:30"],
        ),
        (
            "every 3 months on the 1st at 6am",
            "At 06:00, every 3 months, on day 1 of the month",
            ["02-01 06:00", "05-01 06:00", "08-01 06:00"],
        ),
        ("next Wednesday at 7pm", "Once, on Wednesday 13 January 2027 at 19:00", ["01-13 19:00"]),
        ("tonight at 9", "Once, on Wednesday 6 January 2027 at 21:00", ["01-06 21:00"]),
        ("6 May at 12am", "Once, on Thursday 6 May 2027 at 00:00", ["05-06 00:00"]),
    ],
)
def test_what_a_phrase_means(phrase, description, expected):
    schedule = read(phrase)
    assert describe(schedule).removesuffix(f" ({ZONE})") == description
    assert times(schedule) == expected


def test_a_span_of_hours_ends_at_its_last_time_and_not_with_that_hour():
    friday_ms = parse_instant("2027-01-08T16:30+01:00", "after")
    schedule = read("every 20 minutes from 9 to 17 on weekdays")
    assert times(schedule, after_ms=friday_ms) == ["01-08 16:40", "01-08 17:00", "01-11 09:00"]


TYPED = {
    "weekdays at 9:30": [
        *("WEEKDAYS AT 9:30", "Weekdays at 9.30", "weekdays at 9:30 a.m.", "weekdays at 9:30AM."),
        *("\u201cweekdays at 9:30\u201d", "\u2018weekdays at 9:30\u2019.", '"weekdays at 9:30."'),
        *("weekdays\u00a0at\u00a09:30\u202fAM", " weekdays  at\t09:30\r\n", "weekdays at 9:30 ."),
        *("Mon\u2013Fri at 9:30", "Mon.-Fri., 9:30am", "9:30 every week day", "weekdays @ 9:30"),
        *(
            "\ufeffweekdays at 9:30",
            "weekdays\u200b at 9:30",
            "weekdays at \uff19\uff1a\uff13\uff10",
        ),
        *("every day except weekends at 9:30", "weekdays at 9h30", "weekdays at 09:30:00"),
        *("\u00abweekdays at 9:30\u00bb", "\u201eweekdays at 9:30\u201c", "weekdays: 9:30"),
    ],
    "every day at 9": ["daily at 9 o\u2019clock", "every morning at nine", "9 A.M. daily"],
    "every 90 minutes": ["every 1.5 hours", "every 1h30m", "Each 1 hour and 30 mins."],
    "every 45 minutes": ["every forty-five minutes", "every forty five minutes", "every 45min"],
    "8 January at 9": ["Friday, Jan 8th at 9", "on Fri 8 January 2027 at 09:00"],
    "tomorrow at 9:30": ["tomorrow at half past nine", "half past 9 tomorrow"],
    "tomorrow at 11:45": ["tomorrow at quarter to noon", "tomorrow at a quarter to 12pm"],
    "today at 12:45": ["today at quarter to 1pm", "today at quarter to one in the afternoon"],
    "today at 23:45": ["today at quarter to midnight", "tonight at a quarter to twelve"],
    "daily at 9:15 and 17:30": ["daily at quarter past nine and half past five pm"],
    "in 30 minutes": ["in half an hour", "thirty minutes from now", "in 30m"],
    "every Monday and Thursday at 8:30": ["Mondays & Thursdays at 8.30", "every mon, thurs 8:30"],
}


@pytest.mark.parametrize(("clean", "typed"), [(it, typed) for it in TYPED for typed in TYPED[it]])
def test_a_phrase_as_people_type_it(clean, typed):
    assert same_timing(read(typed), read(clean))


@pytest.mark.parametrize(
    ("phrase", "said"),
    [
        ("weekdays at 9 except holidays", "at 'holidays'"),
        ("weekdays at 9 unless it rains", "at 'unless'"),
        ("every Mondey at 9", "at 'Mondey'"),
        ("every day at 9 PST", "at 'PST'. Give the time zone separately"),
        ("every day at half past 9:30", "at '9:30'"),
        ("every day at 25", "at '25'"),
        ("every day at 13pm", "at '13'"),
        ("every day at 9.5", "at '9.5'"),
        ("every Monday at 9 and Friday at 10", "at 'and'"),
        ("every day until Friday", "at 'until'"),
        ("every second Friday at 9", "two meanings"),
        ("biweekly", "two meanings"),
        ("05/06/2040 at 9", "at '05/06/2040'"),
        ("every day at", "stops short after 'at'"),
        ("every hour from 9 to 5", "Write 05:00 or 17:00"),
        ("Friday at 9", "'every Friday at 09:00' or 'next Friday at 09:00'"),
        ("tomorrow", "needs one time of day"),
        ("tomorrow at midnight", "may start or end that day"),
        ("Friday 9 January at 9", "2027-01-09 is a Saturday"),
        ("every Friday 8 January at 9", "both repeats and names one day"),
        ("today at 9", "must be in the future"),
        ("30 February at 9", "does not exist"),
        ("every year on 30 February", "no occurrence"),
        ("every 30 seconds", "from 60 seconds"),
        ("in 400 days", "to 366 days"),
        ("28 March at 2:30", "skip"),
        ("every day " * 30, "at most 200 characters"),
    ],
)
def test_a_phrase_is_understood_whole_or_refused(phrase, said):
    assert said in refusal(phrase)


@pytest.mark.parametrize(
    "phrase",
    [
        *("every other Friday at 9", "in 20 minutes", "tomorrow at 9", "every 90 minutes"),
        *("every 3 days at 9", "every day at 9 starting tomorrow"),
    ],
)
def test_the_same_phrase_again_moves_nothing(phrase):
    first = read(phrase)
    assert read(phrase, NOW + 7 * DAY_MS) != first
    assert read(phrase, NOW + 7 * DAY_MS, current=first) == first
    retyped = read(f"{phrase.upper()}.", NOW + 7 * DAY_MS, current=first)
    assert times(retyped) == times(first)


def test_a_fortnight_keeps_its_weeks_when_only_its_hour_changes():
    later = read("every other Friday at 10", NOW + 7 * DAY_MS, current=read("every other Fri at 9"))
    assert times(later, 1, NOW + 7 * DAY_MS) == ["01-22 10:00"]


@pytest.mark.parametrize(
    "phrase",
    ["in 9 days at 9", "every other Friday at 9", "every 3 days at 9 starting next Tuesday"],
)
def test_another_zone_keeps_the_days_and_the_times_on_the_clock(phrase):
    first, later_ms = read(phrase), NOW + 7 * DAY_MS
    moved = read(phrase, later_ms, "Asia/Tokyo", first)
    assert times(moved, after_ms=later_ms) == times(first, after_ms=later_ms)
    assert moved.next_after(later_ms) == first.next_after(later_ms) - 8 * 3_600_000


@pytest.mark.parametrize("phrase", ["in 20 minutes", "every 90 minutes", "2027-05-06T10:00Z"])
def test_another_zone_does_not_move_what_owes_nothing_to_a_zone(phrase):
    first = read(phrase)
    assert read(phrase, NOW + 1000, "Asia/Tokyo", first).next_after(NOW) == first.next_after(NOW)


def test_a_fortnight_keeps_its_hour_across_a_clock_change_and_a_year_of_53_weeks():
    schedule = read("every other Friday at 9", parse_instant("2026-10-01T00:00Z", "now"))
    found = preview(schedule, after_ms=NOW - 100 * DAY_MS, count=30).occurrences
    days = [local_time(ZONE, it.at_ms).toordinal() for it in found]
    assert days == list(range(days[0], days[0] + 30 * 14, 14))
    assert {it.local[11:16] for it in found} == {"09:00"}


WORDS = (
    "every other at on in the of from to and except starting next last first 2nd 31st 0 1 9 12 17 "
    "90 9:30 :15 1.5 am pm noon midnight second minutes hour day week month year weekday weekend "
    "Monday Friday February tomorrow tonight morning hourly daily monthly half a , 9999 2027-02-03"
    " past quarter"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7))
def test_any_words_are_refused_or_give_a_schedule_that_runs_and_can_be_told(words):
    try:
        schedule = parse_schedule(phrase=" ".join(words), timezone=ZONE, now_ms=NOW)
    except Refusal:
        return
    assert schedule.next_after(NOW) > NOW
    assert describe(schedule).startswith(("At ", "Every ", "Once, "))
