import pytest

from tests.benchmarks.watches import NEW_ENTRIES, Day


@pytest.mark.parametrize("seed", range(4))
def test_each_entry_is_told_once_whatever_fails(seed):
    day = Day(seed, minutes=120).live()

    assert day.told == {f"Post {number}": 1 for number in range(NEW_ENTRIES)}
    assert day.faults.total()
