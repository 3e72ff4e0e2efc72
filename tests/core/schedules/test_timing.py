from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.adapters.clock import START_OF_2027_MS
from agentcron.core.schedules.quiet import Quiet
from agentcron.core.schedules.schedule import Cron, Interval, Once, Stretch
from agentcron.core.schedules.timing import Timing

# Mostly on whole minutes, or a millisecond off, where boundaries meet.
INSTANTS = st.builds(
    lambda minute, off_ms: START_OF_2027_MS + minute * 60_000 + off_ms,
    st.integers(0, 90),
    st.sampled_from([0, 0, -1, 1, 17_000]),
)
SCHEDULES = st.one_of(
    st.builds(Interval, st.sampled_from([60, 90, 600]), INSTANTS),
    st.builds(Once, INSTANTS),
    st.sampled_from([Cron(text, "Asia/Kolkata", "job") for text in ("* * * * *", "*/7 * * * *")]),
)
BOUNDS = st.none() | INSTANTS
QUIETS = st.sampled_from([None, Quiet("UTC", ((10, 25), (40, 70)))])
TIMINGS = st.builds(
    Timing, SCHEDULES, st.sampled_from([0, 17_000, 60_000, 900_000]), BOUNDS, BOUNDS, BOUNDS, QUIETS
)


@settings(derandomize=True, database=None, deadline=None, max_examples=800)
@given(TIMINGS, INSTANTS, INSTANTS)
def test_a_stretch_is_what_stepping_finds(timing, after_ms, until_ms):
    points = [after_ms]
    while (next_ms := timing.next_after(points[-1])) is not None and next_ms <= until_ms:
        assert next_ms >= points[-1] + (60_000 if len(points) > 1 else 1)
        assert next_ms <= (timing.ends_at_ms or next_ms)
        assert next_ms == timing.steered_at_ms or next_ms >= (timing.starts_at_ms or 0)
        points.append(next_ms)
    found = Stretch(len(points) - 1, points[-1] if len(points) > 1 else None)
    assert timing.stretch(after_ms, until_ms) == found
