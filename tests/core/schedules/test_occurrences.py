"""The day-by-day search against one that watches a wall clock minute by minute."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from agentcron.core.base.instants import from_datetime
from agentcron.core.schedules.schedule import Cron
from agentcron.core.schedules.zones import load_zone

MINUTE = timedelta(minutes=1)
CHANGES = [
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("Australia/Lord_Howe", "2027-04-03"),
    ("Australia/Lord_Howe", "2027-10-02"),
    ("Antarctica/Troll", "2027-03-28"),
    ("Antarctica/Troll", "2027-10-31"),
    ("America/Santiago", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("America/Havana", "2024-03-10"),
    ("America/Havana", "2024-11-03"),
    ("Pacific/Apia", "2011-12-30"),  # Skips a whole day.
    ("Africa/Casablanca", "2024-03-10"),
    ("Africa/Casablanca", "2024-04-14"),
    ("Europe/Dublin", "2024-03-31"),
    ("Europe/Dublin", "2024-10-27"),
    ("Asia/Kathmandu", "1985-12-31"),  # Skips 15 minutes.
    ("America/St_Johns", "2010-11-07"),  # Goes back from 00:01 into the day before.
    ("Pacific/Chatham", "2024-04-06"),
    ("Antarctica/Vostok", "1994-01-31"),  # Repeats seven hours.
]


def wall_clock(zone, day):
    """For each minute of five days: its instant, what the clock shows, and what it jumped over."""
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=2)
    ticks, latest = [], None
    for minute in range(5 * 1440):
        moment = start + minute * MINUTE
        shown = moment.astimezone(load_zone(zone)).replace(tzinfo=None)
        latest = latest or shown - MINUTE
        skipped = [latest + n * MINUTE for n in range(1, (shown - latest) // MINUTE)]
        ticks.append((from_datetime(moment), shown, shown <= latest, skipped))
        latest = max(latest, shown)
    return ticks


def random_field(rng, values, likely):
    """A field's text and, worked out without the parser, its values."""
    first, last = (rng.choice(rng.choice([values, likely])) for _ in range(2))
    step = rng.randint(2, len(values) // 2)
    from_first = (values * 2)[values.index(first) :]
    span = from_first[: from_first.index(last) + 1]
    text, chosen = rng.choice(
        [
            ("*", values),
            (f"*/{step}", values[::step]),
            (f"{first}", [first]),
            (f"{first},{last}", [first, last]),
            (f"{first}-{last}", span),
            (f"{first}-{last}/{step}", span[::step]),
            (f"{first}/{step}", values[values.index(first) :: step]),
        ]
    )
    return text, set(chosen)


def random_fields(rng, near):
    def day_field(values, likely):
        return ("*", set(values)) if rng.random() < 0.6 else random_field(rng, values, [likely])

    return [
        random_field(rng, list(range(60)), [0, 1, 30, near.minute]),
        random_field(rng, list(range(24)), [near.hour, (near.hour - 1) % 24]),
        day_field(list(range(1, 32)), near.day),
        day_field(list(range(1, 13)), near.month),
        day_field(list(range(7)), near.isoweekday() % 7),
    ]


def brute_force(ticks, fields, dialect):
    texts, (minutes, hours, days, months, weekdays) = zip(*fields, strict=True)
    wildcard = texts[0].startswith("*") or texts[1].startswith("*")
    combine = any if dialect == "job" and "*" not in (texts[2], texts[4]) else all

    def matches(shown):
        return (
            shown.minute in minutes
            and shown.hour in hours
            and shown.month in months
            and combine([shown.day in days, shown.isoweekday() % 7 in weekdays])
        )

    return [
        at_ms
        for at_ms, shown, is_repeat, skipped in ticks
        if (matches(shown) and (not is_repeat or (dialect == "job" and wildcard)))
        or (skipped and dialect == "job" and not wildcard and any(map(matches, skipped)))
    ]


@pytest.mark.parametrize("dialect", ["job", "named"])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_agrees_with_brute_force(zone, day, dialect):
    rng = random.Random(f"{zone} {day} {dialect}")
    ticks = wall_clock(zone, day)
    change_ms, shown = next((at, shown) for at, shown, again, skip in ticks if again or skip)
    start_ms, end_ms = ticks[0][0], ticks[-1][0]

    def random_instant():
        minutes = rng.choice([0, rng.randint(-150, 150), rng.randint(-2800, 2800)])
        return change_ms + minutes * 60_000 + rng.choice([-1, 0, 1])

    for _ in range(30):
        fields = random_fields(rng, shown)
        cron = Cron(" ".join(text for text, _ in fields), zone, dialect)
        expected = brute_force(ticks, fields, dialect)
        spans = [(random_instant(), random_instant()) for _ in range(8)]
        for after_ms, until_ms in [(start_ms, end_ms), *spans]:
            later = [at_ms for at_ms in expected if at_ms > after_ms]
            inside = [at_ms for at_ms in later if at_ms <= until_ms]
            assert cron.stretch(after_ms, until_ms) == (len(inside), max(inside, default=None))
            next_ms = cron.next_after(after_ms)
            assert next_ms == later[0] if later else next_ms is None or next_ms > end_ms
