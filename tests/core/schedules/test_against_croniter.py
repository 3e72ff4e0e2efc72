"""In UTC, where the clocks never change, our walk finds what croniter's own iterator finds."""

import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from croniter import CroniterBadDateError, croniter

from agentcron.core.base.instants import DAY_MS, from_datetime
from agentcron.core.schedules.fields import DAY, FIELDS, WEEKDAY
from agentcron.core.schedules.schedule import HORIZON_DAYS, Cron


def random_item(rng, field):
    """A range's ends differ, since croniter reads `9-9` as every value."""
    first, last = (
        field.names[field.values.index(value)][:3] if field.names and rng.random() < 0.5 else value
        for value in rng.sample(field.values, 2)
    )
    step = rng.randint(2, len(field.values) // 2)
    span = f"{first}-{last}"
    return rng.choice([f"{first}", span, f"{span}/{step}", f"{first}/{step}", f"*/{step}"])


def random_expression(rng):
    words = {
        field: rng.choice(
            ["*", ",".join(random_item(rng, field) for _ in range(rng.randint(1, 2)))]
        )
        for field in FIELDS
    }
    # croniter never lets either day field do when one has #, so that goes with a free day.
    nth_weekday = {DAY: "*", WEEKDAY: f"{rng.randint(0, 7)}#{rng.randint(1, 5)}"}
    return " ".join((words | rng.choice([{}, {}, {DAY: "L"}, nth_weekday])).values())


@pytest.mark.parametrize("dialect", ["job", "named"])
@pytest.mark.parametrize("seed", range(4))
def test_the_next_occurrences_and_their_count_are_croniters(seed, dialect):
    rng, compared = random.Random(seed), 0
    for _ in range(60):
        cron = Cron(random_expression(rng), "UTC", dialect)
        start = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(10**8))
        theirs = croniter(cron.expression, start, day_or=dialect == "job")
        at_ms = start_ms = from_datetime(start)
        for count in range(1, 8):
            try:
                expected_ms = from_datetime(theirs.get_next(datetime))
            except CroniterBadDateError:
                expected_ms = None
            if expected_ms is None or expected_ms > at_ms + HORIZON_DAYS * DAY_MS:
                assert cron.next_after(at_ms) is None, cron
                break
            assert cron.next_after(at_ms) == expected_ms, cron
            assert cron.stretch(start_ms, expected_ms) == (count, expected_ms), cron
            at_ms, compared = expected_ms, compared + 1
    assert compared > 350


def test_croniter_is_not_imported_until_an_expression_is_read():
    program = "import sys, agentcron.core.schedules.parsing; sys.exit('croniter' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
