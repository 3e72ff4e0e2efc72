import os
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.ports.store import Change, Record, Tally
from agentcron.core.storage.deployment import open_deployment
from agentcron.entrypoints.cli import startup, transfer
from agentcron.entrypoints.cli.main import main

KEY = "k" * 32


def run(command, store="new.db", key=KEY, **options):
    settings = {"AGENTCRON_STORE": f"sqlite:///{store}", "AGENTCRON_SECRET_KEY": key}
    return CliRunner().invoke(
        main, command.split(), env=settings, catch_exceptions=False, **options
    )


def rows_of(path):
    with closing(SqliteStore(path)) as store:
        return set(store.dump())


def refused(command, **options):
    """The message, having checked that no file came or went."""
    before = sorted(Path().iterdir())
    result = run(command, **options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert sorted(Path().iterdir()) == before
    return result.stderr


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(startup, "configure_logging", lambda _, **options: None)
    Path("old.db.key").write_text(KEY)
    with closing(SqliteStore("old.db")) as store:
        open_deployment(store, AesGcmCipher([KEY]), Random(), None)
        store.commit([Change(put=[Record(("p", "k"), "v", "é")], add=[Tally(("p", "k"), 3)])])
    return run("export all.jsonl", "old.db", key=None)


def test_through_a_private_file(export):
    assert (
        export.stderr == f"Exported 2 rows. The import needs the key in {Path.cwd()}/old.db.key.\n"
    )
    assert Path("all.jsonl").stat().st_mode & 0o777 == 0o600
    assert run("import all.jsonl").stderr.startswith("Imported 2 rows")
    assert rows_of("new.db") == rows_of("old.db")


def test_through_the_standard_streams_with_progress_apart(monkeypatch):
    monkeypatch.setattr(transfer, "_PROGRESS_EVERY_SEC", 0)
    export = run("export", "old.db")
    assert "Exporting: 2 rows" in export.stderr
    assert "Importing: 2 rows" in run("import", input=export.stdout_bytes).stderr
    assert rows_of("new.db") == rows_of("old.db")


def test_a_key_file_copied_beside_the_target_will_do():
    Path("new.db.key").write_text(KEY)
    assert run("import all.jsonl", key=None).exit_code == 0


@pytest.mark.parametrize(("key", "cause"), [(None, "No key is set"), ("x" * 32, "Wrong key")])
def test_without_the_key_it_says_where_the_key_is(key, cause):
    message = refused("import all.jsonl", key=key)
    assert cause in message
    assert f"{Path.cwd()}/old.db.key" in message


def test_a_cut_off_file_leaves_no_target():
    os.truncate("all.jsonl", Path("all.jsonl").stat().st_size - 9)
    assert "cut off" in refused("import all.jsonl")


def test_a_target_that_holds_data():
    assert "already holds data" in refused("import all.jsonl", store="old.db")


def test_a_source_that_does_not_exist_is_not_created():
    assert "There is no database at" in refused("export more.jsonl", store="typo.db", key=None)


def test_a_file_is_never_overwritten():
    Path("mine").write_text("precious")
    assert "already exists" in refused("export mine", store="old.db")
    assert Path("mine").read_text() == "precious"


def test_a_place_that_cannot_be_written_to():
    assert "No such file or directory" in refused("export nowhere/all.jsonl", store="old.db")


def test_a_failed_export_leaves_no_file(monkeypatch):
    dumps = iter([[Tally(("p", "k"), 1)], [Tally(("p", "k"), 2)]])
    monkeypatch.setattr(SqliteStore, "dump", lambda _: next(dumps))
    assert "changed during the export" in refused("export more.jsonl", store="old.db")
