import resource
import sys
import time
from contextlib import contextmanager

import pytest

from tests.kills.audit import audit
from tests.kills.deployment import SERVERS, deploy
from tests.kills.traffic import BURST_EVERY_MS, Traffic
from tests.kills.trials import wait_for_jobs
from tests.support.service import eventually

pytestmark = pytest.mark.integration

# Less than the database has written by then, and more than the logs will, which are files too.
FULL_AT_BYTES = 256 * 1024


@pytest.mark.parametrize("store", SERVERS)
def test_an_absent_store_gives_503_and_the_service_recovers(store, tmp_path):
    with deploy(store, tmp_path) as deployment:
        check_outage(deployment, absent_store(deployment))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_a_full_disk_gives_503_and_the_service_recovers(tmp_path):
    with deploy("sqlite", tmp_path) as deployment:
        check_outage(deployment, full_disk(deployment))


@contextmanager
def absent_store(deployment):
    deployment.kill_server()
    yield
    deployment.restore()


@contextmanager
def full_disk(deployment):
    """The kernel refuses each write past the limit, and cuts short one that crosses it."""
    processes = [*deployment.api.processes(), *(worker.process for worker in deployment.workers)]
    usual, ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (FULL_AT_BYTES, ceiling))
    yield
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (usual, ceiling))


def check_outage(deployment, outage):
    api, workers = deployment.api, deployment.workers
    with Traffic(deployment) as traffic:
        wait_for_jobs(traffic, 30)
        api_processes = api.processes()

        with outage:
            eventually(lambda: traffic.unavailable)
            eventually(lambda: all(each.events("store unavailable") for each in [api, *workers]))
            time.sleep(2 * BURST_EVERY_MS / 1000)

        eventually(lambda: all(worker.events("store available again") for worker in workers))
        wait_for_jobs(traffic, 10)
        result = audit(deployment, traffic)

    assert result.problems == []
    assert all(history.arrivals for history in result.histories if history.is_started)
    assert api.processes() == api_processes
    for answer in traffic.unavailable:
        assert answer.body["error"] == "storage_unavailable"
        assert int(answer.headers["Retry-After"]) > 0
