import subprocess
import sys
from itertools import pairwise

import pytest

from agentcron.core.base.instants import MINUTE_MS
from tests.support.servers import PostgresServer, RedisServer
from tests.support.service import SECRET_KEY, Service, clean_environment, eventually

AGENTCRON = [sys.executable, "-c", "from agentcron.entrypoints.cli.main import main; main()"]


def run(command, store_url, stdin=b""):
    settings = {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
    return subprocess.run(
        [*AGENTCRON, command], env=clean_environment() | settings, input=stdin, capture_output=True
    )


def test_a_running_service_cannot_be_exported(start, store_url):
    start().wait_until_ready()
    export = run("export", store_url)
    assert (export.returncode, export.stdout) == (1, b"")
    assert b"A worker is using the store" in export.stderr


@pytest.mark.integration
def test_a_deployment_moves_through_every_store(receiver, tmp_path, tmp_path_factory):
    with (
        RedisServer(tmp_path_factory.mktemp("redis")) as redis,
        PostgresServer(tmp_path_factory.mktemp("postgres")) as postgres,
    ):
        first, last = (f"sqlite:///{tmp_path}/{name}.db" for name in ("first", "last"))
        with Service("serve", first, tmp_path) as service:
            job = service.register(receiver.url, {"interval_sec": 600})
            assert service.stop() == 0

        delivery_ids = []
        for source, target in pairwise([first, redis.fresh_url(), postgres.fresh_url(), last]):
            export = run("export", source)
            assert export.returncode == 0, export.stderr

            assert b"cut off" in run("import", target, export.stdout[:-9]).stderr
            assert b"unfinished import" in run("worker", target).stderr
            assert b"Imported" in run("import", target, export.stdout).stderr
            assert b"already holds data" in run("import", target, export.stdout).stderr

            later_ms = 10 * MINUTE_MS * (len(delivery_ids) + 1)
            with Service("serve", target, tmp_path, clock_offset_ms=later_ms) as job.service:
                trigger = receiver.next_trigger()
                assert trigger.is_signed_with(job.secret)
                delivery_ids.insert(0, trigger.body["delivery_id"])
                eventually(lambda: succeeded(job) == delivery_ids)
                assert job.service.stop() == 0
        assert len(set(delivery_ids)) == 3
        assert receiver.triggers.empty()


def succeeded(job):
    return [run["delivery_id"] for run in job.get("/runs?status=succeeded")["runs"]]
