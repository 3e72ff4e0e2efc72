import subprocess
import sys
from pathlib import Path

import pytest

from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.storage.urls import open_store, sqlite_path
from agentcron.core.base.errors import CannotStart


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("sqlite:///data/a.db", Path("data/a.db")),
        ("sqlite:////srv/a.db", Path("/srv/a.db")),
        (" SQLite:///A b.db\n", Path("A b.db")),
        ("sqlite:///~/a.db", Path.home() / "a.db"),
        ("memory://", None),
    ],
)
def test_sqlite_path(url, path):
    assert sqlite_path(url) == path


def test_each_form_opens_its_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_store("sqlite:///é 100%41#.db").close()
    open_store(f"sqlite:///{tmp_path}/absolute.db").close()
    assert {path.name for path in tmp_path.glob("*.db")} == {"é 100%41#.db", "absolute.db"}
    assert isinstance(open_store("memory://"), MemoryStore)


@pytest.mark.parametrize(
    "url",
    [
        *("", "a.db", "sqlite://a.db", "sqlite:///", "sqlite:///:memory:", "memory://a"),
        *("sqlite:///a.db?key=hunter2", "mysql://me:hunter2@localhost/a", "hunter2://["),
    ],
)
def test_anything_else_is_refused_without_being_quoted(url):
    with pytest.raises(CannotStart, match=r"AGENTCRON_STORE.*sqlite:////.*memory://") as refusal:
        open_store(url)
    assert "hunter2" not in str(refusal.value)


def test_a_driver_is_loaded_only_when_chosen():
    program = (
        "import sys; from agentcron.adapters.storage.urls import open_store;"
        "open_store('memory://');"
        "sys.exit(not {'sqlite3', 'redis', 'psycopg'}.isdisjoint(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "url",
    [
        *("redis://", "redis://:hunter2@127.0.0.1:port", "redis://:hunter2@127.0.0.1:1/jobs"),
        *("redis://:hunter2/x@127.0.0.1:1", "rediss://:hunter2#x@127.0.0.1:1"),
        *("redis://127.0.0.1:1?hunter2=1", "postgresql://127.0.0.1:1/a?hunter2=1"),
        *("postgres://me:hunter2/x@127.0.0.1:1/a", "postgres://me:x@hunter2@127.0.0.1:1/a"),
        *("postgres://me:hunter2%@127.0.0.1:1/a", "postgres://me:hunter2@127.0.0.1:port/a"),
    ],
)
def test_a_mistyped_server_url_is_refused_without_being_quoted(url):
    with pytest.raises(CannotStart, match=r"AGENTCRON_STORE.*percent-encode") as refusal:
        open_store(url)
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "agentcron.adapters.storage.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg.types.json", None)
    with pytest.raises(CannotStart, match=r"agentcron\[postgres\]"):
        open_store("postgresql://127.0.0.1:1/a")
