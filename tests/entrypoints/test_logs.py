import json
import logging
import subprocess
import sys

import pytest

from agentcron.entrypoints.config.log_queue import MAX_WAITING_BYTES
from agentcron.entrypoints.config.logs import JsonFormatter, TextFormatter

AWKWARD = 'a\nb\r\x1b[31m\x85\u2028\u202e\ud800" c=d'


def record(message, exc_info=None, **fields):
    attributes = {"msg": message, "levelname": "INFO", "created": 1798761600.25}
    return logging.makeLogRecord(attributes | {"fields": fields, "exc_info": exc_info})


def test_text_quotes_only_what_needs_it():
    line = TextFormatter().format(record("run sent", job="job_1", name="café au lait", n=2, e=None))

    assert line == (
        '2027-01-01T00:00:00.250Z INFO    run sent job=job_1 name="café au lait" n=2 e=null'
    )


def test_json_keeps_values_and_no_field_replaces_the_event():
    line = JsonFormatter().format(record("run sent", name=AWKWARD, event="other"))

    assert json.loads(line) == {
        "time": "2027-01-01T00:00:00.250Z",
        "level": "info",
        "event": "run sent",
        "name": AWKWARD,
    }


@pytest.mark.parametrize("formatter", [TextFormatter(), JsonFormatter()])
def test_any_text_and_a_traceback_stay_on_one_line(formatter):
    with pytest.raises(ValueError) as raised:
        raise ValueError(AWKWARD)

    line = formatter.format(record(AWKWARD, (raised.type, raised.value, raised.tb), name=AWKWARD))

    assert line.isprintable()
    assert "Traceback" in line


def test_warnings_and_failed_threads_are_events_and_urllib3_is_silent():
    program = """
import logging, threading, warnings
from agentcron.entrypoints.config.logs import configure_logging
configure_logging("json")
logging.getLogger("urllib3.connection").warning("a webhook's path")
warnings.warn("careful")
threading.Thread(target=lambda: 1 / 0).start()
"""
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr

    warning, failure = map(json.loads, log.splitlines())
    assert "careful" in warning["event"]
    assert "ZeroDivisionError" in failure["traceback"]


def test_lines_that_nobody_reads_are_dropped_and_counted():
    program = """
import logging
from agentcron.entrypoints.config.logs import configure_logging
configure_logging("json", may_wait=False)
for _ in range(10_000):
    logging.getLogger("agentcron").info("x" * 1000)
print("done", flush=True)
input()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        assert process.stdout.readline() == b"done\n"
        written = dropped = 0
        while written + dropped < 10_000:
            event = json.loads(process.stderr.readline())
            dropped += event.get("count", 0)
            written += event["event"] != "log lines dropped"
        assert process.communicate(b"\n")[1] == b""
    assert written + dropped == 10_000
    assert 0 < written < MAX_WAITING_BYTES / 1000
