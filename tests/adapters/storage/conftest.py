from contextlib import closing

import pytest

from agentcron.adapters.storage.sqlite import SqliteStore


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agentcron.db"


@pytest.fixture
def store(path):
    with closing(SqliteStore(path)) as store:
        yield store
