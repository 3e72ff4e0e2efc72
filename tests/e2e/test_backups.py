"""The commands of docs/how-to/production.md, as they stand there, against real stores."""

import re
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing, contextmanager, nullcontext
from urllib.parse import urlsplit

import pytest
import redis

from agentcron.core.base.instants import MINUTE_MS
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import CHECKOUT, Service, clean_environment

pytestmark = pytest.mark.integration


def documented(heading):
    page = (CHECKOUT / "docs/how-to/production.md").read_text()
    section = page.partition(f"\n### {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"^```shell\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


class SQLite:
    def __init__(self, directory):
        self.path = directory / "data/agentcron.db"
        self.path.parent.mkdir()
        self.url, self.variables = f"sqlite:///{self.path}", {"DB": str(self.path)}

    def running(self):
        return nullcontext()

    def being_restored(self, *, is_lost):
        assert self.path.with_name("agentcron.db-wal").stat().st_size
        if is_lost:
            shutil.rmtree(self.path.parent)
            self.path.parent.mkdir()
        return nullcontext()

    def check_durable(self):
        with closing(sqlite3.connect(self.path)) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


class Redis:
    def __init__(self, directory):
        self.server = RedisServer(directory / "redis", repl_diskless_sync_delay=0)

    @contextmanager
    def running(self):
        with self.server as server:
            self.url = server.fresh_url()
            with redis.Redis.from_url(self.url) as client:
                self.variables = {
                    "REDIS_HOST": "127.0.0.1",
                    "REDIS_PORT": str(server.port),
                    "REDISCLI_AUTH": server.password,
                    "REDIS_DIR": client.config_get("dir")["dir"],
                }
            yield

    @contextmanager
    def being_restored(self, *, is_lost):
        self.server.kill()
        if is_lost:
            shutil.rmtree(f"{self.variables['REDIS_DIR']}/appendonlydir")
        yield
        self.server.start()

    def check_durable(self):
        with redis.Redis.from_url(self.url) as client:
            before = client.hgetall("agentcron:bodies")
            self.server.kill()
            self.server.start()
            assert client.hgetall("agentcron:bodies") == before


class PostgreSQL:
    def __init__(self, directory):
        self.server = PostgresServer(directory / "postgres")

    @contextmanager
    def running(self):
        with self.server:
            self._use_a_new_database()
            yield

    def being_restored(self, *, is_lost):
        if is_lost:
            self._use_a_new_database()
        return nullcontext()

    def check_durable(self):
        """A restore changes none of the server's settings."""

    def _use_a_new_database(self):
        self.url = self.server.fresh_url()
        parts = urlsplit(self.url)
        self.variables = {
            "PGHOST": parts.hostname,
            "PGPORT": str(parts.port),
            "PGUSER": parts.username,
            "PGPASSWORD": parts.password,
            "PGDATABASE": parts.path[1:],
        }


@pytest.mark.parametrize("is_lost", [False, True], ids=["over the old data", "from nothing"])
@pytest.mark.parametrize("kind", [SQLite, Redis, PostgreSQL])
def test_a_backup_of_a_running_service_is_restored(kind, is_lost, receiver, tmp_path):
    store, (back_up, restore) = kind(tmp_path), documented(kind.__name__)

    def run(script):
        environment = clean_environment() | store.variables
        subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=environment, check=True)

    def serve(minutes_later):
        return Service("serve", store.url, tmp_path, clock_offset_ms=minutes_later * MINUTE_MS)

    with store.running():
        with serve(0) as service:
            job = service.register(receiver.url, {"interval_sec": 600})
            run(back_up)
            later_job = service.register(receiver.url, {"interval_sec": 86_400})
        (backup,) = tmp_path.glob("backup.*")
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600

        with serve(12) as job.service:
            sent = receiver.next_trigger().body
            job.wait_for_run("succeeded")
            job.service.call("POST", f"/v1/jobs/{job.id}/pause", token=job.token)

        with store.being_restored(is_lost=is_lost):
            run(restore)

        with serve(14) as job.service:
            again = receiver.next_trigger()
            assert again.is_signed_with(job.secret)
            for field in ("job_id", "scheduled_at", "run_number", "delivery_id"):
                assert again.body[field] == sent[field]
            assert job.get()["status"] == "active"
            job.service.call("GET", f"/v1/jobs/{later_job.id}", token=later_job.token, expect=401)
            assert job.service.stop() == 0
        store.check_durable()
