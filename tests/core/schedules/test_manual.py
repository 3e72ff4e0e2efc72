"""The examples in docs/reference/schedules.md hold."""

import json
import re
from pathlib import Path

from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.schedules.schedule import Cron, Interval, Once, Rule
from agentcron.core.schedules.when import schedule_fields

PAGE = (Path(__file__).parents[3] / "docs/reference/schedules.md").read_text(encoding="utf-8")


def test_schedule_objects():
    examples = map(json.loads, re.findall(r"`(\{.+\})`", PAGE))
    kinds = [type(parse_schedule(now_ms=0, **members)) for members in examples]
    assert kinds == [Cron, Cron, Rule, Interval, Once, Once, Once]


def test_descriptions():
    rows = re.findall(r"^\| `(.+)` \| ((?:At|Every) .+) \|$", PAGE, re.MULTILINE)
    assert rows
    for expression, description in rows:
        schedule = parse_schedule(**schedule_fields(expression), now_ms=0)
        assert describe(schedule).removesuffix(" (UTC)") == description
