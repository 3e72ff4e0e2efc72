"""Edits in place, bounds and jitter."""

import pytest

from tests.core.subjects import JobSubject, NamedSubject, new_world
from tests.support.world import reply

NEW_URL = "https://other.example/hook"


def test_an_edit_keeps_the_secrets_and_the_history():
    it = JobSubject(new_world())
    it.until(70)
    before = it.handle.read("job_id", "credentials")
    it.edit(schedule={"interval_sec": 100}, payload={"a": 1}, outgoing_auth={"value": "Bearer b"})
    it.until(170)
    assert (it.fired(), it.world.sent("payload")) == ([60, 170], [{}, {"a": 1}])
    assert it.world.triggers[-1].headers["Authorization"] == "Bearer b"
    assert (it.handle.read("job_id", "credentials"), len(it.runs())) == (before, 2)


@pytest.mark.parametrize("body", [{"name": "a"}, {"steerable": True}])
def test_the_plain_patch_refuses_other_fields(body):
    assert JobSubject(new_world()).handle.call("PATCH", body=body).status_code == 400


def test_a_new_url_gets_triggers_once_it_is_verified_and_never_the_stored_auth():
    it = JobSubject(new_world(), outgoing_auth={"value": "Bearer old"})
    it.world.on_challenge = lambda _: reply()
    it.handle.call("PUT", "/webhook", {"url": NEW_URL})
    it.until(60)
    assert it.handle.verify().status_code == 200
    it.until(120)
    assert [request.url == NEW_URL for request in it.world.triggers] == [False, True]
    moved = [request for request in it.world.transport.requests if request.url == NEW_URL]
    assert ["Authorization" in request.headers for request in moved] == [False] * len(moved)


def test_delay_sec_is_stored_as_run_at():
    it = JobSubject(new_world(), once=1)
    assert it.handle.read("schedule") == ({"run_at": it.at(1)},)
    named = NamedSubject(new_world(), once=100)
    named.edit(delay_sec=500)
    assert named.handle.read("run_at") == (named.at(500),)


def test_bounds_hold_both_of_their_ends(make):
    it = make()
    it.edit(starts_at=it.at(500), ends_at=it.at(620))
    it.until(2000)
    assert (it.fired(), it.next()) == ([500, 560, 620], None)


def test_a_timer_cannot_be_moved_past_ends_at():
    it = NamedSubject(new_world(), once=100)
    it.edit(ends_at=it.at(500))
    assert it.request_edit(delay_sec=900).status_code == 400


@pytest.mark.parametrize(
    ("once", "bound"),
    [(None, {"ends_at": "2020-01-01T00:00:00Z"}), (100, {"starts_at": "2090-01-01T00:00:00Z"})],
)
def test_an_edit_that_leaves_no_occurrence_is_refused(make, once, bound):
    it = make(every=100, once=once)
    assert it.request_edit(**bound).status_code == 400
    assert (it.is_on(), it.next()) == (True, 100)


def test_jitter_is_fixed_and_is_not_lateness(make):
    it = make(every=4000, jitter_sec=3600)
    it.until(15_600)
    first = it.fired()[0]
    assert 4000 < first <= 7600
    assert it.fired() == [first, first + 4000, first + 8000]
    assert set(it.runs("first_delay_ms")) == {(0,)}


def test_more_jitter_does_not_repeat_an_occurrence(make):
    it = make(every=4000)
    it.until(4000)
    it.edit(jitter_sec=3600)
    it.until(7999)
    assert it.fired() == [4000]


def test_jitter_that_is_taken_back_drops_no_occurrence(make):
    it = make()
    it.until(60)
    it.edit(jitter_sec=3600)
    it.edit(jitter_sec=0)
    assert it.next() == 120


def test_less_jitter_from_a_slow_clock_puts_no_occurrence_before_the_last():
    world = new_world()
    it = JobSubject(world, every=4000, jitter_sec=3600)
    it.until(7600)
    [fired] = it.fired()
    world.clock.set(world.start_ms + round(fired - 61) * 1000)
    it.edit(jitter_sec=0, schedule={"interval_sec": 60})
    assert it.next() > fired


@pytest.mark.parametrize(
    "fields",
    [
        {"starts_at": ""},
        {"starts_at": "tomorrow"},
        {"ends_at": "0001-01-01T00:00:00+14:00"},
        {"starts_at": "2030-01-02T00:00:00Z", "ends_at": "2030-01-01T00:00:00Z"},
        {"jitter_sec": -1},
        {"jitter_sec": None},
        {"steerable": "yes"},
        {"max_runs_per_day": 0},
        {"completion_timeout_sec": 86_401},
        {"overlap": "queue"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(make, fields):
    refused = make().request_edit(**fields)
    assert refused.status_code == 400
    assert [*fields][-1] in refused.text


def test_null_takes_an_option_back(make):
    options = {"completion_timeout_sec": 9, "max_runs_per_day": 5, "overlap": "skip"}
    it = make(**options)
    it.edit(**dict.fromkeys(options))
    assert not options.keys() & it.handle.call("GET").json.keys()


def test_new_bounds_keep_a_timer_that_is_overdue(make):
    it = make(once=60)
    it.world.downtime(100_000)
    it.edit(ends_at=it.at(3600))
    it.until(200)
    assert (it.fired(), it.endings()) == ([60], [("succeeded", None)])
