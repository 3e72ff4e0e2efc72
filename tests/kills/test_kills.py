import pytest

from tests.kills.deployment import STORES, deploy
from tests.kills.paid_work import with_paid_work
from tests.kills.trials import with_kills, with_no_fault

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module", params=STORES)
def deployment(request, tmp_path_factory):
    with deploy(request.param, tmp_path_factory.mktemp(request.param)) as deployment:
        yield deployment


def test_with_no_fault_four_workers_send_no_duplicate(deployment):
    audit = with_no_fault(deployment, jobs=60)

    assert audit.problems == []
    assert {len(history.arrivals) for history in audit.histories} == {1}
    assert sum(bool(worker.events("trigger sent")) for worker in deployment.workers) > 1


def test_kills_in_the_middle_of_bursts_lose_nothing(deployment):
    killed, audit = with_kills(deployment, kills=8)

    assert audit.problems == []
    assert set(killed) == {"worker", "api"} | ({"server"} if deployment.server else set())
    assert audit.lost_attempts > 0
    assert audit.repeats > 0


def test_killed_commands_never_run_beside_themselves_and_every_answer_arrives(deployment, tmp_path):
    audit = with_paid_work(deployment, volleys=2, folder=tmp_path)

    assert audit.problems == []
    assert audit.lost_attempts > 0
