"""A real outbound proxy on loopback, which asks for a password."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.service import eventually

PASSWORD = "proxy-password"


class Tinyproxy(NamedTuple):
    port: int
    log: Path

    @property
    def url(self):
        return f"http://ada:{PASSWORD}@127.0.0.1:{self.port}"

    def requests(self):
        """The method and target of each request that it was sent."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.log.read_text())


@contextmanager
def tinyproxy(directory):
    def answers():
        assert process.poll() is None, proxy.log.read_text()
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", proxy.port)):
            return True

    if not (program := shutil.which("tinyproxy")):
        raise RuntimeError("tinyproxy is missing. On Debian: apt-get install tinyproxy-bin")
    with socket.create_server(("127.0.0.1", 0)) as free:
        proxy = Tinyproxy(free.getsockname()[1], directory / "tinyproxy.log")
    settings = directory / "tinyproxy.conf"
    settings.write_text(
        f"Listen 127.0.0.1\nPort {proxy.port}\nBasicAuth ada {PASSWORD}\nLogLevel Connect\n"
    )
    with (
        proxy.log.open("w") as log,
        subprocess.Popen([program, "-d", "-c", settings], stdout=log, stderr=log) as process,
    ):
        try:
            eventually(answers)
            yield proxy
        finally:
            process.kill()
