import pytest

from tests.failovers.trial import STORES, with_failovers

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("store", STORES)
def test_a_failover_under_load_loses_nothing_and_firing_resumes(store, tmp_path):
    trial = with_failovers(store, tmp_path, rounds=1)

    assert trial.problems == []
    assert all(job.arrivals for job in trial.audit.histories if job.is_started)
