import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.receiver import Receiver
from tests.support.service import Service

HERE = Path(__file__).parent
NODE_NEEDED = (
    "These tests need Node 22 or later, with npm, on PATH. Install it, for example with "
    "`micromamba create -y -p DIR -c conda-forge nodejs=22`, and put DIR/bin on PATH."
)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("service")
    with Service("serve", f"sqlite:///{directory}/store.db", directory) as running:
        yield running.wait_until_ready()


@pytest.fixture
def mcp_url(service):
    return f"http://{service.address}/mcp"


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(scope="session")
def node_project(tmp_path_factory):
    """A folder with the npm packages, installed once however many workers the run has."""
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.fail(NODE_NEEDED)
    version = subprocess.check_output(["node", "--version"], text=True)
    if int(version.lstrip("v").partition(".")[0]) < 22:
        pytest.fail(f"Node is {version.strip()}. {NODE_NEEDED}")
    base = tmp_path_factory.getbasetemp()
    project = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "node"
    project.mkdir(exist_ok=True)
    with (project / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (project / "client.mjs").exists():
            shutil.copy(HERE / "package.json", project)
            quietly = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *quietly], cwd=project, check=True)
            for script in "stdio_client.mjs", "client.mjs":
                shutil.copy(HERE / script, project)
    return project
