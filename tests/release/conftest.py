import json
import shutil
from contextlib import closing
from random import Random

import pytest

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.maintenance.export_format import ExportReader
from agentcron.core.maintenance.importing import import_store
from tests.release.stage import FIXTURES, Stage


@pytest.fixture(params=sorted(folder.name for folder in FIXTURES.iterdir()))
def folder(request, tmp_path):
    """A copy of one fixture."""
    return shutil.copytree(FIXTURES / request.param, tmp_path / "copy")


@pytest.fixture
def known(folder):
    """What its users held, and had been told, when it was taken."""
    return json.loads((folder / "known.json").read_text())


@pytest.fixture(params=["export", "sqlite"])
def store(request, folder):
    if request.param == "sqlite":
        with closing(SqliteStore(folder / "store.sqlite")) as store:
            yield store
        return
    store = MemoryStore()
    with (folder / "export.jsonl").open("rb") as file:
        import_store(store, ExportReader(file.readline), Random(0), lambda *_: None)
    yield store


@pytest.fixture
def stage(store, known):
    stage = Stage(store)
    stage.engine.random.seed(2)  # The seed that made the fixture would make its ids again.
    stage.clock.set(known["now_ms"])
    stage.restart_worker()
    return stage
