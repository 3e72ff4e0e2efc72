"""A page's `sh` blocks run in order, in one shell. Blocks marked `shell` are only shown."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.person import Person
from tests.support.service import CHECKOUT, clean_environment

PAGES = sorted([*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").rglob("*.md")])


def script_of(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def with_free_ports(script):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = {"8080": str(a.getsockname()[1]), "9000": str(b.getsockname()[1])}
    script = re.sub(r"agentcron serve(?! --bind)", "agentcron serve --bind 127.0.0.1:8080", script)
    return re.sub(r"\b(8080|9000)\b", lambda match: ports[match[0]], script)


@pytest.mark.integration
@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_its_commands_work(page, tmp_path):
    (tmp_path / "docs").symlink_to(CHECKOUT / "docs")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output = tmp_path / "output.txt"
    with output.open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-euxo", "pipefail", "-c", with_free_ports(script_of(page))],
            cwd=tmp_path,
            env=clean_environment() | {"PATH": path, "HOME": str(tmp_path), "NO_PROXY": "*"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        with Person(tmp_path), suppress(subprocess.TimeoutExpired):
            shell.wait(timeout=100)
        assert shell.returncode == 0, output.read_text()[-4000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}
