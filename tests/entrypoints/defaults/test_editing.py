"""The two routes that change a job agree."""

import pytest

from tests.entrypoints.defaults.kinds import Webhook, accepted
from tests.support.world import HOUR, refusal

both_routes = pytest.mark.parametrize("route", ["", "/settings"])


def patch(it, route, body, etag=None):
    headers = {"If-Match": etag} if etag else {}
    return it.site.call("PATCH", f"/v1/jobs/{it.job_id}{route}", body, it.job.token, headers)


@pytest.mark.parametrize(
    ("route", "more"),
    [
        ("", {}),
        ("/settings", {}),
        ("/settings", {"jitter_sec": 5}),
        ("/settings", {"schedule": {"delay_sec": 600}}),
    ],
)
def test_max_runs_is_refused_on_a_one_time_job(route, more):
    it = Webhook(once_ms=HOUR)
    before = it.job.read()
    assert refusal(patch(it, route, {"max_runs": 5, **more})) == (409, "invalid_state")
    assert it.job.read() == before


@pytest.mark.parametrize("more", [{"steerable": True}, {"schedule": {"interval_sec": 60}}])
def test_it_is_accepted_with_a_change_that_lets_the_job_repeat(more):
    it = Webhook(once_ms=HOUR)
    assert accepted(patch(it, "/settings", {"max_runs": 5, **more}))["max_runs"] == 5


@both_routes
def test_a_stale_if_match_changes_nothing(route):
    it = Webhook()
    etag = it.job.call("GET").headers["ETag"]
    it.run(HOUR)
    fresh = patch(it, route, {"max_runs": 50}, etag).headers["ETag"]
    stale = patch(it, route, {"max_runs": 60}, etag)
    assert refusal(stale) == (412, "configuration_revision_conflict")
    assert it.job.read("max_runs") == (50,)
    assert accepted(patch(it, route, {"max_runs": 70}, fresh))["max_runs"] == 70


def test_a_backoff_of_zero_can_be_set():
    no_wait = {"retry_max_backoff_sec": 0}
    assert accepted(patch(Webhook(), "/settings", no_wait)).items() >= no_wait.items()
