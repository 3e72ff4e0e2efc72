from types import SimpleNamespace

import pytest

from agentcron.entrypoints.client import connection
from tests.entrypoints.client.served import served


@pytest.fixture
def world():
    with served() as world:
        yield world


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=waits.append))
    return waits
