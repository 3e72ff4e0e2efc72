import pytest

from agentcron.core.base.instants import parse_instant
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.preview import preview
from agentcron.core.schedules.schedule import Cron, Interval, Once

NOW = parse_instant("2027-01-01T00:00:00Z", "now")


def warnings(expression, zone="UTC", dialect="job"):
    return preview(Cron(expression, zone, dialect), after_ms=NOW, count=1).warnings


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("* * * * *", "Every minute"),
        ("@hourly", "At minute 0 of every hour"),
        ("@daily", "At 00:00, every day"),
        ("*/35 * * * *", "At minutes 0 and 35 of every hour"),
        ("5/15 * * * *", "At minutes 5, 20, 35 and 50 of every hour"),
        ("*/15 9-17 * * 1-5", "Every 15 minutes from 09:00 to 17:45, on Monday to Friday"),
        ("0 21-3/2 * * *", "At 01:00, 03:00, 21:00 and 23:00, every day"),
        ("0 20-4 * * *", "At minute 0 of hours 0 to 4 and 20 to 23, every day"),
        ("0 9 * * FRI-MON", "At 09:00, on Monday and Friday to Sunday"),
        ("0 9 * * MON-MON", "At 09:00, on Monday"),
        ("0 9 15,L * *", "At 09:00, on day 15 and the last day of the month"),
        ("0 9 * * 5#2", "At 09:00, on the second Friday of the month"),
        ("0 9 1 */6 *", "At 09:00, on day 1 of the month, in January and July"),
        ("0 9 13 * 5", "At 09:00, on day 13 of the month and also on Friday"),
        ("0 9 1-31 * 1", "At 09:00, every day"),
    ],
)
def test_describes_a_job(expression, text):
    assert describe(Cron(expression, "Asia/Tokyo", "job")) == f"{text} (Asia/Tokyo)"


@pytest.mark.parametrize(
    ("schedule", "text"),
    [
        (
            Cron("0 9 13 * 1,5", "UTC", "named"),
            "At 09:00, on day 13 of the month, but only if it is Monday or Friday (UTC)",
        ),
        (Cron("0 9 1-31 * 1", "UTC", "named"), "At 09:00, on Monday (UTC)"),
        (Interval(3600, 0), "Every hour"),
        (Interval(660, 0), "Every 11 minutes"),
        (Interval(93_601, 0), "Every 1 day, 2 hours and 1 second"),
        (Once(NOW), "Once, at 2027-01-01T00:00:00.000Z"),
    ],
)
def test_describes_other_schedules(schedule, text):
    assert describe(schedule) == text


def test_local_times_carry_their_offset():
    after_ms = parse_instant("2027-11-07T04:30:00Z", "after")
    shown = preview(Cron("@hourly", "America/New_York", "job"), after_ms=after_ms, count=2)
    assert [occurrence.local for occurrence in shown.occurrences] == [
        "2027-11-07T01:00:00-04:00",
        "2027-11-07T01:00:00-05:00",
    ]


def test_a_one_time_schedule_ends_the_list():
    shown = preview(Once(NOW + 1), after_ms=NOW, count=5)
    assert shown.occurrences == [(NOW + 1, "2027-01-01T00:00:00.001+00:00")]


def test_the_latest_start_leaves_room_for_the_longest_list():
    after_ms = parse_instant("8999-12-31T23:59:59Z", "after")
    shown = preview(Interval(2928 * 86_400, after_ms), after_ms=after_ms, count=100)
    assert shown.occurrences[-1].local.startswith("9801-")


@pytest.mark.parametrize(
    ("schedule", "average"),
    [
        (Cron("*/35 * * * *", "UTC", "job"), 48),
        (Cron("0 9 * * 1-5", "Europe/Berlin", "job"), 0.7143),
        (Interval(172_800, 0), 0.5),
        (Once(NOW + 1), 0),
    ],
)
def test_runs_per_day_is_an_average(schedule, average):
    assert preview(schedule, after_ms=NOW, count=1).runs_per_day == average


@pytest.mark.parametrize(
    ("expression", "dialect", "skipped", "repeated"),
    [
        ("30 2 * * *", "job", "run once, at 03:00", "in the first pass only"),
        ("30 * * * *", "job", "do not run", "in both passes"),
        ("30 2 * * *", "named", "do not run", "in the first pass only"),
    ],
)
def test_warns_of_clock_changes(expression, dialect, skipped, repeated):
    assert warnings(expression, "Europe/Berlin", dialect) == [
        "On 2027-03-28 the clocks in Europe/Berlin go forward from 02:00 to 03:00. "
        f"Skipped times {skipped}.",
        "On 2027-10-31 the clocks in Europe/Berlin go back from 03:00 to 02:00. "
        f"Repeated times run {repeated}.",
    ]


def test_warns_of_the_either_day_rule_only_where_it_holds():
    [warning] = warnings("0 0 13 * 5")
    assert "either one" in warning
    assert warnings("0 0 13 * 5", dialect="named") == []


@pytest.mark.parametrize(
    "expression",
    ["*/59 * * * *", "0-59/7 * * * *", "0 */5 * * *", "0 0 */2 * *", "0 0 1 */5 *", "0 0 * * */2"],
)
def test_warns_of_an_uneven_step(expression):
    [warning] = warnings(expression)
    assert "not every gap" in warning


@pytest.mark.parametrize(
    "expression", ["5/15 9 * * *", "0 9-17/3 * * *", "0 0 */1 */3 *", "30 2 * * MON", "0 3 * * *"]
)
def test_no_warning_without_a_surprise(expression):
    assert warnings(expression, "Europe/Berlin") == []
