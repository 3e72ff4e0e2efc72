import pytest

from agentcron.core.schedules.when import schedule_fields, zoned_fields

KINDS = {
    "cron": [
        *("0 9 * * MON-FRI", "@daily", " @every 2h", "0 9 1 1 MON", "0,30\u00a09-17/2 L JAN FRIL"),
        *("0 9 * *", "O 9 * * *", "H H * * *", "0 9 1 1 MONDY", "'0 9 1 1 1'", "@dayly", "", "5"),
        *("cron(0 12 ? 1 2 2030)", "TZ=UTC 0 9 1 1 1", "0 9 README.md docs core", "0 9"),
    ],
    "phrase": [
        *("in 20 minutes", "hourly", "9am daily", "9 AM on weekdays", "9:30 every day", "nonsense"),
        *("2040-05-06 10:00", "2040-05-06T10:00", "2040-05-06", "1st of every month", "daily @ 9"),
        *("9, 12 and 17 every day", "20 minutes from now", "every other Friday at 9"),
    ],
    "rrule": [
        *("FREQ=DAILY", "rrule:freq=daily", "BYDAY=MO;FREQ=WEEKLY", "RRULE:BYDAY=MO"),
        "DTSTART:20400101T090000\nRRULE:FREQ=DAILY",
    ],
}


@pytest.mark.parametrize(("kind", "when"), [(k, when) for k in KINDS for when in KINDS[k]])
def test_a_string_goes_to_the_member_that_can_read_or_best_refuse_it(kind, when):
    assert schedule_fields(when) == {kind: when}


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        *((it, True) for it in (":20400101T090000Z", ";TZID=Asia/Tokyo:20400101T090000")),
        (";VALUE=DATE-TIME:20400101T090000z", True),
        *((it, False) for it in (":20400101T090000", ";VALUE=DATE:20400101")),
    ],
)
def test_only_a_start_gives_a_rule_its_zone(start, expected):
    rule = f"DTSTART{start} RRULE:FREQ=DAILY;UNTIL=20410101T000000Z"
    assert ("timezone" not in zoned_fields(rule, None, lambda: "UTC")) is expected
