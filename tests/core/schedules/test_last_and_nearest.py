import pytest

from agentcron.core.base.instants import parse_instant
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview

NOW = parse_instant("2027-04-30T12:00Z", "now")
LAST_FRIDAYS = ["05-28", "06-25", "07-30", "08-27"]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 9 15W * *", ["05-14", "06-15", "07-15", "08-16"]),
        ("0 9 1W * *", ["05-03", "06-01", "07-01", "08-02"]),  # 1 May is a Saturday.
        ("0 9 31W * *", ["05-31", "07-30", "08-31", "10-29"]),  # 31 October is a Sunday.
        ("0 9 LW * *", ["05-31", "06-30", "07-30", "08-31"]),
        *((f"0 9 * * {last}", LAST_FRIDAYS) for last in ("5L", "FRIL", "L5", "FRI#L", "fridayL")),
        ("0 9 * * 7L", ["05-30", "06-27", "07-25", "08-29"]),
    ],
)
def test_the_days_that_w_and_l_choose(cron, days):
    found = preview(parse_schedule(cron=cron, now_ms=NOW), after_ms=NOW, count=4).occurrences
    assert [it.local[5:10] for it in found] == days
