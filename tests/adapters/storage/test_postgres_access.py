"""Reaching PostgreSQL through PgBouncer, and over TLS."""

import os
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import trustme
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
def authority(server):
    """It has signed the server's certificate, which is for 127.0.0.1 alone."""
    authority, url = trustme.CA(), server.fresh_url()
    data = Path(run(url, "SHOW data_directory"))
    pem = data / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    pem.chmod(0o600)
    os.chown(pem, data.stat().st_uid, data.stat().st_gid)
    for setting in (f"ssl_cert_file = '{pem}'", f"ssl_key_file = '{pem}'", "ssl = on"):
        run(url, f"ALTER SYSTEM SET {setting}")
    run(url, "SELECT pg_reload_conf()")
    eventually(lambda: run(url, "SHOW ssl") == "on")
    return authority


def verifying(url, authority, directory):
    authority.cert_pem.write_to_path(directory / "ca.pem")
    return f"{url}?sslmode=verify-full&sslrootcert={directory / 'ca.pem'}"


def test_it_works_over_verified_tls(server, authority, tmp_path):
    url = verifying(server.fresh_url(), authority, tmp_path)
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
def test_a_certificate_that_does_not_verify_is_refused(server, authority, tmp_path, wrong):
    url = verifying(
        server.fresh_url(), trustme.CA() if wrong == "authority" else authority, tmp_path
    )
    if wrong == "name":
        url = url.replace("127.0.0.1", "other.test") + "&hostaddr=127.0.0.1"
    with pytest.raises(CannotStart, match="sslrootcert") as refusal:
        PostgresStore(url)
    assert server.password not in told(refusal.value)
