import pytest

from agentcron.core.worker.outlets import Outlets
from agentcron.entrypoints.library import wiring
from tests.entrypoints.watches.rig import Site, Watcher


@pytest.fixture
def watcher(monkeypatch):
    """It parses in its own thread, which saves starting a process for each test."""
    monkeypatch.setattr(
        wiring, "Outlets", lambda *ports, **named: Outlets(*ports, **named | {"parser": None})
    )
    watcher = Watcher()
    yield watcher
    watcher.stop()


@pytest.fixture
def site():
    with Site() as site:
        yield site
