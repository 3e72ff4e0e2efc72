"""Release 1's tables, which had one lock for all writers, become this release's."""

import subprocess
from contextlib import closing

import psycopg
import pytest

from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.adapters.storage.postgres_routines import LAYOUT_LOCK
from agentcron.core.ports.store import Change, Tally
from tests.adapters.storage.test_postgres import run
from tests.adapters.storage.test_postgres_locks import beside, waiting
from tests.release.conftest import OLDER, fixture_files
from tests.support.service import eventually

pytestmark = pytest.mark.parametrize("source", fixture_files("postgres.sql", among=OLDER))

VERSION = "SELECT version FROM agentcron.schema_version"
OLD_WRITE = """CALL agentcron.write('[]', '[]', '[]', '[["p", "k", "v", null, "", null]]', '[]',
    '{body}', NULL, NULL)"""
COUNT = Change(add=[Tally(("p", "k"), 1)])


def test_reads_change_nothing_and_the_first_write_keeps_every_row(url, store):
    rows, upcoming = set(store.dump()), store.upcoming(limit=999)
    assert run(url, VERSION) == 1
    assert store.commit([COUNT]) == [True]
    assert run(url, VERSION) == 2
    assert set(store.dump()) == rows | set(COUNT.add)
    assert set(store.upcoming(limit=999)) == set(upcoming) != set()


def test_an_old_write_that_was_waiting_for_its_turn_does_not_land(url, store):
    def write_as_release_1():
        with pytest.raises(psycopg.Error):
            run(url, OLD_WRITE)

    with beside(
        url, f"SELECT pg_advisory_xact_lock({LAYOUT_LOCK})", store.lock_out_older_releases
    ) as threads:
        old = threads.submit(write_as_release_1)
        eventually(lambda: waiting(url) == 2)
    old.result()
    with pytest.raises(psycopg.Error, match="The store was upgraded"):
        run(url, OLD_WRITE)
    assert store.get([("p", "k")]) == {}


def test_a_backup_from_before_the_upgrade_is_restored_as_the_manual_says(url, store, tmp_path):
    rows, backup = set(store.dump()), tmp_path / "backup.dump"
    subprocess.run(["pg_dump", "--schema=agentcron", "-Fc", "-f", backup, url], check=True)
    store.commit([COUNT])
    options = ["--clean", "--if-exists", "--no-owner", "--single-transaction"]
    subprocess.run(["pg_restore", *options, "--dbname", url, backup], check=True)
    with closing(PostgresStore(url)) as restored:
        assert set(restored.dump()) == rows
        run(url, OLD_WRITE)
        assert restored.commit([COUNT]) == [True]
