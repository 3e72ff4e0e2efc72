import os
import shlex
from contextlib import closing

import pytest

from agentcron.adapters.commands.local import LocalCommands
from agentcron.contracts import CommandsContract as Contract


class LeaksItsEnvironment(LocalCommands):
    def submit(self, command):
        super().submit(command._replace(env={**os.environ, **command.env}))


class UsesAShell(LocalCommands):
    def submit(self, command):
        line = shlex.join(command.argv[:3]) + ' "' + '" "'.join(command.argv[3:]) + '"'
        super().submit(command._replace(argv=["/bin/sh", "-c", line]))


class KeepsAllOutput(LocalCommands):
    def submit(self, command):
        super().submit(command._replace(max_output_bytes=10**9))


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (LeaksItsEnvironment, Contract.test_it_gets_what_it_was_given_and_nothing_else),
        (UsesAShell, Contract.test_it_gets_what_it_was_given_and_nothing_else),
        (KeepsAllOutput, Contract.test_long_output_keeps_its_start_and_its_end),
    ],
)
def test_a_broken_runner_is_caught(broken, test, tmp_path):
    class Suite(Contract):
        make_commands = broken

    suite = Suite()
    suite.folder = tmp_path.resolve()
    with closing(broken()) as suite.commands, pytest.raises(AssertionError):
        test(suite)
