from agentcron.adapters.commands.local import LocalCommands
from agentcron.contracts import CommandsContract


class TestLocalCommands(CommandsContract):
    def make_commands(self):
        return LocalCommands()
