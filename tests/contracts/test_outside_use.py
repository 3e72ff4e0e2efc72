import re
import subprocess
import sys
from textwrap import indent

from tests.support.service import CHECKOUT

SUITE = """
from agentcron import ManualClock
from agentcron.contracts import ClockContract

class TestMyClock(ClockContract):
    def make_clock(self):
        return ManualClock(now_ms=1234)
"""


def test_a_failure_shows_its_values_in_a_project_with_no_set_up(tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "<= 1234" in result.stdout, result.stdout + result.stderr
    assert "1 failed, 7 passed" in result.stdout


def test_the_how_to_quotes_the_store_that_it_tests():
    page = (CHECKOUT / "docs/how-to/writing-adapters.md").read_text()
    source = (CHECKOUT / "docs/examples/small_store.py").read_text()
    excerpts = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert excerpts
    for excerpt in excerpts:
        assert excerpt in source or indent(excerpt, "    ") in source
