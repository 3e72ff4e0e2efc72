"""The `Commands` adapter: a process, a thread that reads it, and a watchdog for each command."""

import os
import selectors
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from agentcron.adapters.commands import watchdog
from agentcron.adapters.commands.output import HeadAndTail
from agentcron.adapters.deadline import Deadline
from agentcron.adapters.replies import ReplyQueue
from agentcron.core.ports.commands import Command
from agentcron.core.ports.transport import Reply

DELIVERY_VARIABLE = "AGENTCRON_DELIVERY_ID"
STOP_GRACE_SEC = 3
_LOOK_EVERY_SEC = 0.05
_READ_BYTES = 64 * 1024
_READS_AFTER_EXIT = 32
"""Enough to empty a pipe. A child that was left running could keep filling it."""


class LocalCommands:
    """`grace_sec` is the time between SIGTERM and SIGKILL.

    Unless `keeps_output`, commands write to this process's own streams, and replies have no output.
    """

    def __init__(self, *, grace_sec: float = STOP_GRACE_SEC, keeps_output: bool = True) -> None:
        self._grace_sec = grace_sec
        self._output = subprocess.PIPE if keeps_output else None
        self._replies = ReplyQueue()
        self._running: dict[str, tuple[threading.Thread, threading.Event]] = {}

    def submit(self, command: Command) -> None:
        stopping, deadline = threading.Event(), Deadline(command.timeout_ms)
        thread = threading.Thread(
            target=lambda: self._replies.put(
                _run(command, deadline, stopping, self._grace_sec, self._output)
            ),
            name="agentcron-command",
            daemon=True,
        )
        thread.start()
        self._running[command.id] = thread, stopping

    def collect(self, wait_ms: int = 0) -> Sequence[Reply]:
        replies = self._replies.take(wait_ms)
        for reply in replies:
            self._running.pop(reply.request_id, None)
        return replies

    def stop(self, command_id: str) -> None:
        if running := self._running.get(command_id):
            running[1].set()

    def close(self) -> None:
        for command_id in self._running:
            self.stop(command_id)
        for thread, _ in self._running.values():
            thread.join()


@contextmanager
def _watched(marker: str) -> Iterator[IO[bytes]]:
    """Start a watchdog, and yield the pipe by which to tell it the command's process id.

    Its own session keeps it out of reach of a signal to our process group.
    """
    with subprocess.Popen(
        [sys.executable, "-P", watchdog.__file__, marker],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            assert process.stdin
            yield process.stdin
        finally:
            process.kill()


def _run(
    command: Command,
    deadline: Deadline,
    stopping: threading.Event,
    grace_sec: float,
    output: int | None,
) -> Reply:
    marker = f"{DELIVERY_VARIABLE}={command.delivery_id}"
    # A worker that froze, and so lost this run, may have left its command running.
    watchdog.stop_command(None, marker, 0)
    with ExitStack() as stack:
        try:
            process = _start(command, marker, output, stack)
        except (OSError, ValueError) as error:
            reason = str(error).encode(errors="replace")
            return Reply(command.id, deadline.elapsed_ms(), failure="not_started", stderr=reason)
        out, err = HeadAndTail(command.max_output_bytes), HeadAndTail(command.max_output_bytes)
        selector = stack.enter_context(selectors.DefaultSelector())
        for pipe, kept in ((process.stdout, out), (process.stderr, err)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, kept)
        while process.poll() is None and not stopping.is_set():
            if deadline.elapsed_ms() >= command.timeout_ms:
                break
            if not _read(selector, _LOOK_EVERY_SEC) and not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LOOK_EVERY_SEC)
        exit_code = process.poll()
        if exit_code is None:
            watchdog.stop_command(process.pid, marker, grace_sec)
        for _ in range(_READS_AFTER_EXIT):
            if not _read(selector, 0):
                break
    reply = Reply(command.id, deadline.elapsed_ms(), body=out.value(), is_whole=out.is_whole)
    if exit_code is None:
        reply = reply._replace(failure="interrupted" if stopping.is_set() else "timeout")
    return reply._replace(exit_code=exit_code, stderr=err.value())


def _start(
    command: Command, marker: str, output: int | None, stack: ExitStack
) -> subprocess.Popen[bytes]:
    # A file, since a pipe would block if the command never reads it.
    standard_input = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    standard_input.write(command.stdin)
    standard_input.seek(0)
    pipe = stack.enter_context(_watched(marker))
    process = subprocess.Popen(
        command.argv,
        stdin=standard_input,
        stdout=output,
        stderr=output,
        cwd=command.cwd,
        env={**command.env, DELIVERY_VARIABLE: command.delivery_id},
        start_new_session=True,  # Out of the reach of Ctrl-C.
    )
    stack.enter_context(process)
    with suppress(BrokenPipeError):
        pipe.write(str(process.pid).encode())
    return process


def _read(selector: selectors.BaseSelector, wait_sec: float) -> bool:
    """Read once from each pipe that is ready, and say whether any was."""
    ready = selector.select(wait_sec) if selector.get_map() else []
    for key, _ in ready:
        if data := os.read(key.fd, _READ_BYTES):
            key.data.add(data)
        else:
            selector.unregister(key.fileobj)
    return bool(ready)
