"""What a real service says and does when its store is unsafe, lost, full or no store at all."""

import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import redis

from agentcron import CannotStart, Scheduler
from tests.e2e.test_doctor import doctor
from tests.support.servers import RedisServer, SentinelServer
from tests.support.service import SECRET_KEY, Service, clean_environment, eventually

integration = pytest.mark.integration

JOB = {"webhook_url": "http://127.0.0.1:9/", "schedule": {"interval_sec": 60}}


def run_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(statement)


def wipe(url):
    """Returns the word by which the loss must be named."""
    if url.startswith("sqlite"):
        database = Path(url.removeprefix("sqlite:///"))
        for file in database.parent.glob(f"{database.name}*"):
            file.unlink()
        return "deleted"
    if url.startswith("redis"):
        with redis.Redis.from_url(url) as admin:
            admin.flushdb()
    else:
        run_sql(url, "TRUNCATE agentcron.records, agentcron.lanes, agentcron.tallies")
    return "wiped"


def logs_failure(service, cause):
    return eventually(lambda: any(cause in e["error"] for e in service.events("store unavailable")))


def test_a_lost_store_is_named_by_the_worker_and_the_api(start, store_url):
    service = start().wait_until_ready()

    cause = wipe(store_url)

    assert logs_failure(service, cause)  # By the worker, as no request has come yet.
    assert cause in service.call("POST", "/v1/jobs", JOB, expect=503)["message"]
    assert service.call("GET", "/status")["status"] == "degraded"
    service.child("worker").kill()
    eventually(lambda: len(service.events("worker started")) == 2)
    assert cause in service.call("POST", "/v1/jobs", JOB, expect=503)["message"]
    assert service.stop() == 0


@integration
@pytest.mark.parametrize(
    "statement",
    [
        "DROP SCHEMA agentcron CASCADE",
        "SET search_path = agentcron; DROP TABLE records, lanes, tallies, schema_version",
        "DROP DATABASE {} WITH (FORCE)",
    ],
)
def test_what_is_dropped_in_postgresql_is_named(postgres_server, tmp_path, statement):
    url = postgres_server.fresh_url()
    with Service("api", url, tmp_path) as api:
        api.call("POST", "/v1/jobs", JOB, expect=202)
        elsewhere = postgres_server.fresh_url() if "DATABASE" in statement else url
        run_sql(elsewhere, statement.format(url.rpartition("/")[2]))
        assert "dropped" in api.call("POST", "/v1/jobs", JOB, expect=503)["message"]
        assert api.call("GET", "/status")["status"] == "degraded"
    if elsewhere == url:
        with Service("api", url, tmp_path) as afresh:
            afresh.call("POST", "/v1/jobs", JOB, expect=202)


@integration
def test_a_full_postgresql_disk_is_named(postgres_server, tmp_path):
    url = postgres_server.fresh_url()
    with Service("api", url, tmp_path) as api:
        api.call("POST", "/v1/jobs", JOB, expect=202)
        fail = "LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$"
        run_sql(
            url,
            f"""CREATE FUNCTION no_row() RETURNS trigger {fail};
            CREATE FUNCTION no_table() RETURNS event_trigger {fail};
            CREATE TRIGGER no_row BEFORE INSERT ON agentcron.records EXECUTE FUNCTION no_row();
            CREATE EVENT TRIGGER no_table ON ddl_command_start EXECUTE FUNCTION no_table()""",
        )
        assert "disk is full" in api.call("POST", "/v1/jobs", JOB, expect=503)["message"]
        assert logs_failure(api, "disk is full")
    assert doctor(url)[1]["store"].startswith("failure: The PostgreSQL server's disk is full")


@integration
def test_a_redis_that_is_out_of_memory_or_cannot_save_is_named(tmp_path):
    with RedisServer(tmp_path) as server:
        url = server.fresh_url()
        with Service("api", url, tmp_path) as api, redis.Redis.from_url(url) as admin:

            def is_named(cause):
                message = api.call("POST", "/v1/jobs", JOB, expect=503)["message"]
                return cause in message and cause in doctor(url)[1]["store"]

            api.call("POST", "/v1/jobs", JOB, expect=202)
            admin.config_set("maxmemory", 1)
            assert is_named("out of memory")
            admin.config_set("maxmemory", 0)

            Path(admin.config_get("dir")["dir"], "dump.rdb").mkdir()
            admin.config_set("save", "3600 1")
            admin.bgsave()
            eventually(lambda: admin.info()["rdb_last_bgsave_status"] == "err")
            assert is_named("cannot write to its disk")


@integration
def test_a_sentinel_is_named_however_the_url_is_written(tmp_path):
    with SentinelServer(tmp_path) as sentinel:
        address = f"127.0.0.1:{sentinel.port}"
        for rest in (f"{address}/0", f"{address}/1", f":password@{address}/0"):
            with pytest.raises(CannotStart, match="Sentinel"):
                Scheduler(f"redis://{rest}", secret_key=SECRET_KEY)
        found = doctor(f"redis://{address}/0")[1]["store"]
        assert found.startswith("failure: This is the port of a Redis Sentinel")


@integration
def test_an_unsafe_store_stops_every_start_until_the_risk_is_accepted(tmp_path):
    with RedisServer(tmp_path, appendonly="no") as server:
        url = server.fresh_url()
        for command in ("serve", "api", "worker"):
            with Service(command, url, tmp_path) as service:
                assert service.wait() == 1
                assert "Set appendonly to yes" in service.log
                assert "AGENTCRON_ALLOW_UNSAFE_STORE=true" in service.log
        with pytest.raises(CannotStart, match="appendonly"):
            Scheduler(url, secret_key=SECRET_KEY)

        Scheduler(url, secret_key=SECRET_KEY, settings={"AGENTCRON_ALLOW_UNSAFE_STORE": "true"})
        with Service("api", url, tmp_path, settings={"ALLOW_UNSAFE_STORE": "true"}) as api:
            api.call("POST", "/v1/jobs", JOB, expect=202)
            assert api.events("the store could lose a write")

        # Moving away from it needs no setting.
        variables = {"AGENTCRON_STORE": url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        export = [sys.executable, "-m", "agentcron", "export"]
        assert b"job_" in subprocess.check_output(export, env=clean_environment() | variables)
