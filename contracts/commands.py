"""What everything that runs commands must do."""

import json
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil
import pytest

from agentcron.core.ports.commands import Command, Commands
from agentcron.core.ports.transport import Reply

PATIENCE_SEC = 30
_REPORT = (
    "import json, os, sys; "
    "print(json.dumps([sys.argv[1:], sys.stdin.read(), os.getcwd(), dict(os.environ)]))"
)
# One child leaves the session and the other its parent. Each notes its process id, as does it.
_FAMILY = """
import os, time
if os.fork() == 0:
    os.setsid()
elif os.fork() == 0 and os.fork():
    os._exit(0)
open(f"{os.getpid()}.pid", "w").close()
time.sleep(600)
"""


class CommandsContract(ABC):
    """Subclass this under a name that pytest collects, and supply `make_commands`."""

    @abstractmethod
    def make_commands(self) -> Commands:
        """A new adapter, which runs commands on this machine."""

    @pytest.fixture(autouse=True)
    def _open(self, tmp_path: Path) -> Iterator[None]:
        self.folder = tmp_path.resolve()
        with closing(self.make_commands()) as self.commands:
            yield

    def test_its_output_its_errors_and_its_exit_code_come_back_once(self) -> None:
        self._submit("import sys; print('out'); print('err', file=sys.stderr); sys.exit(3)")
        reply = self._reply()
        assert (reply.request_id, reply.exit_code, reply.failure) == ("one", 3, None)
        assert (reply.body, reply.stderr, reply.is_whole) == (b"out\n", b"err\n", True)
        assert list(self.commands.collect(10)) == []

    def test_it_gets_what_it_was_given_and_nothing_else(self) -> None:
        text = '-x "q" $(touch x) *\n{{job}}'
        command = self._submit(_REPORT, text, "", env={"MINE": text}, stdin=text.encode())
        arguments, stdin, cwd, env = json.loads(self._reply().body)
        assert (arguments, stdin, cwd) == ([text, ""], text, str(self.folder))
        assert (env["MINE"], env["AGENTCRON_DELIVERY_ID"]) == (text, command.delivery_id)
        assert "PATH" not in env

    def test_input_that_it_never_reads_holds_nothing_up(self) -> None:
        self._submit("pass", stdin=b"x" * 1_000_000)
        assert self._reply().exit_code == 0

    def test_long_output_keeps_its_start_and_its_end(self) -> None:
        code = (
            "import sys\nfor f in sys.stdout, sys.stderr: f.write('first' + 'x' * 10**7 + 'last')"
        )
        self._submit(code, max_output_bytes=1000)
        reply = self._reply()
        assert (reply.exit_code, reply.is_whole) == (0, False)
        for kept in (reply.body, reply.stderr):
            assert (kept[:5], kept[-4:], len(kept) <= 1000) == (b"first", b"last", True)

    @pytest.mark.parametrize("missing", ["argv", "cwd"])
    def test_one_that_cannot_start_says_why(self, missing: str) -> None:
        gone = str(self.folder / "gone")
        self._submit("pass", **{missing: [gone] if missing == "argv" else gone})
        reply = self._reply()
        assert (reply.failure, reply.exit_code) == ("not_started", None)
        assert gone.encode() in reply.stderr

    def test_a_slow_one_holds_up_no_other(self) -> None:
        self._submit("import time; time.sleep(600)", id="slow")
        self._submit("pass", id="quick")
        assert self._reply().request_id == "quick"

    def test_output_without_end_stops_at_the_timeout(self) -> None:
        self._submit("while True: print('x' * 1000)", timeout_ms=300)
        reply = self._reply()
        assert (reply.failure, reply.exit_code) == ("timeout", None)
        assert reply.duration_ms >= 300

    def test_stopping_one_ends_all_that_it_started(self) -> None:
        family = self._start_family()
        self.commands.stop("one")
        assert self._reply().failure == "interrupted"
        _until(lambda: not any(map(_is_alive, family)))

    def test_closing_ends_every_command(self) -> None:
        family = self._start_family()
        self.commands.close()
        _until(lambda: not any(map(_is_alive, family)))

    def test_what_is_left_of_the_same_delivery_is_ended_first(self) -> None:
        delivery_id = f"dlv_{uuid4().hex}"
        family = self._start_family(delivery_id=delivery_id)
        with closing(self.make_commands()) as other:
            other.submit(self._command("pass", delivery_id=delivery_id))
            assert [reply.exit_code for reply in other.collect(PATIENCE_SEC * 1000)] == [0]
        _until(lambda: not any(map(_is_alive, family)))

    def _command(self, code: str, *arguments: str, **fields: Any) -> Command:
        argv, folder = [sys.executable, "-c", code, *arguments], str(self.folder)
        command = Command("one", f"dlv_{uuid4().hex}", argv, folder, {}, b"", 600_000, 100_000)
        return command._replace(**fields)

    def _submit(self, code: str, *arguments: str, **fields: Any) -> Command:
        command = self._command(code, *arguments, **fields)
        self.commands.submit(command)
        return command

    def _reply(self) -> Reply:
        [reply] = self.commands.collect(PATIENCE_SEC * 1000)
        return reply

    def _start_family(self, **fields: Any) -> list[psutil.Process]:
        self._submit(_FAMILY, **fields)
        _until(lambda: len(list(self.folder.iterdir())) == 3)
        return [psutil.Process(int(path.stem)) for path in self.folder.iterdir()]


def _until(is_so: Callable[[], bool]) -> None:
    deadline_sec = time.monotonic() + PATIENCE_SEC
    while not is_so():
        assert time.monotonic() < deadline_sec
        time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
