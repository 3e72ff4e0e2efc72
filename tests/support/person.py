"""Someone at a terminal, with a home of their own and no variable set."""

import json
import os
import subprocess
import sys

from agentcron.entrypoints.config.home import Home
from agentcron.entrypoints.home import control
from tests.support.service import clean_environment


class Person:
    """Use it as a context manager, which stops whatever service it started."""

    def __init__(self, folder):
        self.folder, self.home, self.variables = folder, Home(), {"TZ": "Asia/Tokyo"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        control.down(self.home)

    def start(self, *arguments, cwd=None, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "agentcron", *map(os.fspath, arguments)],
            cwd=cwd or self.folder,
            env=clean_environment() | self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, **options):
        """What it printed, on both streams."""
        return "".join(self._outputs(arguments, status, options))

    def json(self, *arguments, **options):
        at = arguments.index("--") if "--" in arguments else len(arguments)
        return json.loads(
            self._outputs([*arguments[:at], "--json", *arguments[at:]], 0, options)[0]
        )

    def _outputs(self, arguments, status, options):
        process = self.start(*arguments, **options)
        outputs = process.communicate()
        assert process.returncode == status, outputs
        return outputs
