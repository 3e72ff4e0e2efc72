from contextlib import closing

import psycopg
import pytest

from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change, Record
from tests.adapters.storage.server_suite import PATIENT_MS, RECORD, ServerStoreSuite
from tests.support.servers import PostgresServer

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    # Defaults under which a store that trusted them would lose writes, or fail under contention.
    with PostgresServer(
        tmp_path_factory.mktemp("postgres"),
        synchronous_commit="off",
        wal_writer_delay="10s",
        default_transaction_isolation="serializable",
    ) as server:
        yield server


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as admin:
        cursor = admin.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def database_made_with(server, name, options):
    url = server.fresh_url()
    run(url, f"CREATE DATABASE {name} TEMPLATE template0 {options}")
    return f"{url.rpartition('/')[0]}/{name}"


class TestPostgresStore(ServerStoreSuite):
    store_class = PostgresStore
    url = None

    def make_store(self):
        # The model asks for dozens of stores, and a database costs far more than a schema.
        self.url = self.url or self.server.fresh_url()
        run(self.url, "DROP SCHEMA IF EXISTS agentcron CASCADE")
        return PostgresStore(self.url, deadline_ms=PATIENT_MS)

    def count_connections(self):
        return run(
            self.url,
            "SELECT count(*) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'agentcron'",
        )


def test_a_newer_schema_is_refused(server):
    url = server.fresh_url()
    PostgresStore(url)
    run(url, "UPDATE agentcron.schema_version SET version = 99")
    with pytest.raises(CannotStart, match=r"version 99.*Upgrade"):
        PostgresStore(url)


def test_the_database_collation_does_not_change_the_order(server):
    url = database_made_with(server, "english", "LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    records = [Record(("p", sort_key), "v", "") for sort_key in "B_a"]
    with closing(PostgresStore(url)) as store:
        store.commit([Change(put=records)])
        assert store.scan("p", limit=9) == records


def test_a_database_that_cannot_hold_all_text_is_refused(server):
    with pytest.raises(CannotStart, match="UTF8"):
        PostgresStore(database_made_with(server, "latin", "ENCODING LATIN1"))


def test_a_user_needs_only_a_schema_of_its_own(server):
    url = server.fresh_url()
    run(url, f"CREATE USER guest PASSWORD '{server.password}'")
    as_guest = url.replace("agentcron:", "guest:")
    with pytest.raises(CannotStart, match="privilege"):
        PostgresStore(as_guest)
    run(url, "CREATE SCHEMA agentcron AUTHORIZATION guest")
    with closing(PostgresStore(as_guest)) as store:
        assert store.commit([Change(put=[RECORD])]) == [True]


def test_unsafe_settings_are_refused_unless_they_are_accepted(tmp_path, caplog):
    with PostgresServer(tmp_path, fsync="off", full_page_writes="off") as server:
        url = server.fresh_url()
        with pytest.raises(CannotStart, match=r"Set fsync to on.*Set full_page_writes to on"):
            PostgresStore(url)
        with closing(PostgresStore(url, allow_unsafe=True)) as store:
            assert store.commit([Change(put=[RECORD])]) == [True]
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 2
