import json
import shutil
from contextlib import closing

import psycopg
import pytest
import redis

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.storage.urls import open_store
from tests.e2e.conftest import postgres_server, redis_server
from tests.release.stage import FIXTURES, fill_from_export, resumed

__all__ = ["postgres_server", "redis_server"]


def fixture_files(*names, among="*"):
    """The files with these names in the fixtures, as parameters."""
    return [
        pytest.param(
            path,
            id=f"{path.parent.name}/{name}",
            marks=[pytest.mark.integration] if name in ("redis.jsonl", "postgres.sql") else [],
        )
        for name in names
        for path in sorted(FIXTURES.glob(f"{among}/{name}"))
    ]


DATABASES = "store.sqlite", "redis.jsonl", "postgres.sql"
OLDER = "format-1*"
"""The fixtures that need an upgrade. The next three marks are for those alone."""
on_each_database = pytest.mark.parametrize("source", fixture_files(*DATABASES, among=OLDER))
on_sqlite = pytest.mark.parametrize("source", fixture_files("store.sqlite", among=OLDER))
on_exports = pytest.mark.parametrize("source", fixture_files("export.jsonl", among=OLDER))
on_any_sqlite = pytest.mark.parametrize("source", fixture_files("store.sqlite"))


@pytest.fixture(params=fixture_files("export.jsonl", *DATABASES))
def source(request):
    """A file that holds a whole store."""
    return request.param


@pytest.fixture
def folder(source, tmp_path):
    """A copy of its fixture."""
    return shutil.copytree(source.parent, tmp_path / "copy")


@pytest.fixture
def known(folder):
    """What its users held, and had been told, when it was taken."""
    return json.loads((folder / "known.json").read_text())


@pytest.fixture
def url(request, source, folder):
    """Of a database that holds the fixture as its release left it."""
    if source.name == "redis.jsonl":
        url = request.getfixturevalue("redis_server").fresh_url()
        with redis.Redis.from_url(url) as client, client.pipeline() as commands:
            for line in source.read_text().splitlines():
                commands.execute_command(*(word.encode("latin-1") for word in json.loads(line)))
            commands.execute()
        return url
    if source.name == "postgres.sql":
        url = request.getfixturevalue("postgres_server").fresh_url()
        with psycopg.connect(url) as connection:
            connection.execute(source.read_bytes())
        return url
    return f"sqlite:///{folder / 'store.sqlite'}"


@pytest.fixture
def store(source, url):
    """Not yet upgraded."""
    is_export = source.name == "export.jsonl"
    with closing(fill_from_export(MemoryStore(), source) if is_export else open_store(url)) as it:
        yield it


@pytest.fixture
def stage(store, known):
    return resumed(store, known)
