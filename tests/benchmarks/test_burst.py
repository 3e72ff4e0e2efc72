import pytest

from tests.benchmarks.bench import Bench
from tests.benchmarks.bursts import burst
from tests.benchmarks.chart import burst_chart
from tests.benchmarks.load import INSTANT_MS, Delays, burst_of
from tests.benchmarks.receivers import Arrival

FIRST, SECOND = Arrival(INSTANT_MS + 3, "/ok/0", "a"), Arrival(INSTANT_MS + 5, "/ok/1", "b")


@pytest.mark.integration
def test_the_burst_row_measures_every_sender_and_charts_them(tmp_path):
    with Bench(tmp_path, scale=0.002) as bench:
        measures = [figure.measure for figure in burst(bench)]
        chart = burst_chart(bench)
    assert {"curl: last of 20", "urllib3: last of 20", "APScheduler: last of 20"} <= set(measures)
    assert chart.count("<polyline") == 5


@pytest.mark.parametrize(
    ("arrivals", "complaint"),
    [
        ([FIRST], "1 of 2 never arrived"),
        ([FIRST, SECOND, SECOND], "1 arrived again"),
        ([FIRST, SECOND._replace(at_ms=INSTANT_MS - 1)], "1 ms early"),
    ],
)
def test_a_burst_that_broke_a_promise_gives_no_figure(arrivals, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Delays.of(burst_of(2, ["http://127.0.0.1/ok"]), arrivals, clock_offset_ms=0)
