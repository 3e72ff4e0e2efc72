import json
from pathlib import Path

import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import parse_instant
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.preview import preview

CASES = json.loads(Path(__file__).with_name("cron.json").read_text(encoding="utf-8"))


def cases(*, valid):
    return [pytest.param(c, id=c["id"]) for c in CASES if (c["expect"] != "invalid") == valid]


def parse(case):
    now_ms = parse_instant(case["after"], "after")
    return now_ms, parse_schedule(
        cron=case["expression"], timezone=case["timezone"], dialect=case["dialect"], now_ms=now_ms
    )


@pytest.mark.parametrize("case", cases(valid=True))
def test_occurrences(case):
    now_ms, schedule = parse(case)
    expected = [parse_instant(text, "expect") for text in case["expect"]]
    occurrences = preview(schedule, after_ms=now_ms, count=len(expected)).occurrences
    assert [occurrence.at_ms for occurrence in occurrences] == expected
    assert schedule.stretch(now_ms, expected[-1]) == (len(expected), expected[-1])


@pytest.mark.parametrize("case", cases(valid=False))
def test_refusals(case):
    with pytest.raises(Refusal) as refusal:
        parse(case)
    assert refusal.value.details == {"field": "schedule.cron"}
