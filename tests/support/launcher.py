"""The real command line, with another clock or resolver injected through its container.

python -m tests.support.launcher '{"clock_offset_ms": 86400000}' serve
"""

import json
import sys

from agentcron.adapters.clock import SystemClock
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.processes import supervisor


class OffsetClock(SystemClock):
    def __init__(self, offset_ms):
        self._offset_ms = offset_ms

    def now_ms(self):
        return super().now_ms() + self._offset_ms


def launch(arguments, *, clock_offset_ms=0, hosts=None, stall_sec=supervisor.STALL_SEC):
    """Only the names in `hosts` resolve, so that no test ever asks a real name server."""

    def resolve(host):
        if host not in (hosts or {}):
            raise OSError("unknown host")
        return hosts[host]

    container = Container()
    container.clock.override(OffsetClock(clock_offset_ms))
    container.resolver.override(resolve)
    supervisor.STALL_SEC = stall_sec
    main(arguments, prog_name="agentcron", obj=container)


if __name__ == "__main__":
    launch(sys.argv[2:], **json.loads(sys.argv[1]))
