"""Reaching PostgreSQL through PgBouncer, and over TLS."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.storage.postgres import PostgresStore
from agentcron.adapters.storage.postgres_inspection import PostgresInspector
from agentcron.contracts.store import StoreContract
from agentcron.core.base.errors import CannotStart
from agentcron.core.ports.store import Change
from tests.adapters.storage.server_suite import PATIENT_MS, RECORD, told
from tests.adapters.storage.test_postgres import run, server
from tests.support.pgbouncer import PgBouncer
from tests.support.servers import Certificates
from tests.support.service import eventually
from tests.support.world import HOUR, World

__all__ = ["server"]

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def pooler(server):
    # Fewer sessions than clients, taken in turn, so that no client can keep one to itself.
    with PgBouncer(server, default_pool_size=3, server_round_robin=1) as pooler:
        yield pooler


@pytest.fixture(scope="module")
def pooled_url(pooler):
    return pooler.fresh_url()


class TestBehindPgBouncer(StoreContract):
    model_settings = settings(StoreContract.model_settings, max_examples=5)

    @pytest.fixture(autouse=True)
    def _use(self, pooled_url):
        self.url = pooled_url

    def make_store(self):
        run(self.url, "DROP SCHEMA IF EXISTS agentcron CASCADE")
        return PostgresStore(self.url, deadline_ms=PATIENT_MS)


def test_jobs_fire_and_other_clients_of_the_pooler_find_its_session_as_it_was(server):
    def state():
        with psycopg.connect(url) as other:
            return other.execute("""
                SELECT name, setting FROM pg_settings WHERE name !~ 'application_name|^plpgsql'
                UNION ALL SELECT name, statement FROM pg_prepared_statements
                UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory'
            """).fetchall()

    with PgBouncer(server, default_pool_size=1) as pooler:
        url = pooler.fresh_url()
        before = state()
        with closing(PostgresStore(url)) as store:
            world = World(store)
            job = world.job(schedule={"cron": "0 * * * *"})
            world.run(8 * HOUR)
            assert world.sent("job_id") == [job.id] * 8
        assert PostgresInspector(url).inspect(SystemClock()).durability.unsafe == []
        assert state() == before


def test_a_wrong_password_or_database_is_named_through_the_pooler(pooler, pooled_url):
    with pytest.raises(CannotStart, match=r"password.*AGENTCRON_STORE"):
        PostgresStore(pooled_url.replace(pooler.password, "hunter2"))
    with pytest.raises(CannotStart, match="no such database"):
        PostgresStore(pooled_url + "9999")


@pytest.fixture(scope="module")
def certificates(server):
    """The server has theirs, which is for 127.0.0.1 alone."""
    certificates, url = Certificates(server.directory / "tls"), server.fresh_url()
    data = Path(run(url, "SHOW data_directory"))
    pem = Path(shutil.copy(certificates.file, data))
    pem.chmod(0o600)
    os.chown(pem, data.stat().st_uid, data.stat().st_gid)
    for setting in (f"ssl_cert_file = '{pem}'", f"ssl_key_file = '{pem}'", "ssl = on"):
        run(url, f"ALTER SYSTEM SET {setting}")
    run(url, "SELECT pg_reload_conf()")
    eventually(lambda: run(url, "SHOW ssl") == "on")
    return certificates


def verifying(url, certificates):
    return f"{url}?sslmode=verify-full&sslrootcert={certificates.authority_file}"


def test_it_works_over_verified_tls(server, certificates):
    url = verifying(server.fresh_url(), certificates)
    record = RECORD._replace(body="x" * 1_000_000)
    with closing(PostgresStore(url)) as store:
        assert store.commit([Change(put=[record])]) == [True]
        assert store.get([record.key]) == {record.key: record}
        assert run(
            url,
            "SELECT array_agg(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) "
            "WHERE datname = current_database() AND application_name = 'agentcron'",
        ) == [True]


@pytest.mark.parametrize("wrong", ["authority", "name"])
def test_a_certificate_that_does_not_verify_is_refused(server, certificates, tmp_path, wrong):
    trusted = Certificates(tmp_path) if wrong == "authority" else certificates
    url = verifying(server.fresh_url(), trusted)
    if wrong == "name":
        url = url.replace("127.0.0.1", "other.test") + "&hostaddr=127.0.0.1"
    with pytest.raises(CannotStart, match="sslrootcert") as refusal:
        PostgresStore(url)
    assert server.password not in told(refusal.value)
