import json

import pytest

from agentcron.core.delivery.directives import MAX_REPLY_BYTES
from agentcron.core.jobs.job_repository import JOBS
from tests.core.subjects import JobSubject, directive, new_world
from tests.support.world import reply


@pytest.mark.parametrize("field", ["next_in_sec", "next_at"])
def test_a_time_replaces_what_comes_before_it_and_the_timetable_resumes(make, field):
    it = make(steerable=True)
    it.answer(directive(**{field: 300 if field == "next_in_sec" else it.at(360)}), reply())
    it.until(480)
    assert it.fired() == [60, 360, 420, 480]
    assert it.detail()["steering"]["next_at"] == it.at(360)


def test_a_job_that_is_not_steerable_ignores_a_directive_and_keeps_its_shapes(make):
    it = make()
    it.world.uses_additions = False
    it.answer(directive(stop=True))
    it.until(120)
    assert (it.fired(), it.world.sent("previous")) == ([60, 120], [None, None])
    assert "steering" not in it.detail()
    assert "steerable" not in it.handle.call("GET").json


def test_only_a_2xx_steers(make):
    it = make(steerable=True)
    it.answer(directive(400, stop=True))
    it.until(120)
    assert it.fired() == [60, 120]


def test_stop_pauses(make):
    it = make(steerable=True)
    it.answer(directive(stop=True))
    it.until(600)
    assert (it.endings(), it.is_on(), it.next()) == ([("succeeded", None)], False, None)


@pytest.mark.parametrize("asked", [{"next_in_sec": 0}, {"next_at": "2001-01-01T00:00:00Z"}])
def test_the_spacing_outranks_a_reply(make, asked):
    it = make(every=600, steerable=True)
    it.answer(directive(**asked))
    it.until(720)
    assert (it.fired(), it.detail()["steering"]["postponed"]) == ([600, 660, 720], True)


def test_max_runs_outranks_a_reply():
    it = JobSubject(new_world(), steerable=True, max_runs=2)
    it.answer(directive(next_in_sec=100))
    it.until(900)
    assert it.fired() == [60, 160]
    assert "max_runs" in it.detail(1)["steering"]["not_applied"]


@pytest.mark.parametrize("act", ["edit", "pause"])
@pytest.mark.parametrize("asked", [{"next_in_sec": 5000}, {"stop": True}])
def test_an_edit_or_a_pause_after_the_run_began_outranks_it(make, act, asked):
    it = make(every=600, steerable=True, completion_timeout_sec=300)
    it.answer(reply(202))
    it.until(600)
    if act == "edit":
        it.edit(name="Renamed")
    else:
        it.pause()
        it.resume()
    steering = it.complete(note="kept", **asked)["steering"]
    assert "paused or edited" in steering["not_applied"]
    assert (it.next(), steering["note_saved"]) == (1200, True)


def test_a_steered_time_waits_for_a_later_starts_at(make):
    it = make(steerable=True)
    it.answer(directive(next_in_sec=100))
    it.until(60)
    it.edit(starts_at=it.at(1000))
    it.until(1000)
    assert it.fired() == [60, 1000]


def test_a_note_lasts_until_it_is_replaced(make):
    it = make(steerable=True)
    it.answer(directive(note="é1"), reply(400), directive(note=""), reply())
    it.until(240)
    assert it.world.sent("previous") == [
        None,
        {"run_number": 1, "status": "succeeded", "finished_at": it.at(60), "note": "é1"},
        {"run_number": 2, "status": "failed", "finished_at": it.at(120), "note": "é1"},
        {"run_number": 3, "status": "succeeded", "finished_at": it.at(180), "note": ""},
    ]


NOTED = {"cronjob": {"note": "cursor-42"}}


@pytest.mark.parametrize("body", [NOTED, json.dumps(NOTED), str(NOTED).encode()], ids=type)
@pytest.mark.parametrize("status", [200, 500])
def test_a_note_is_never_stored_in_the_clear(make, monkeypatch, body, status):
    it, written = make(steerable=True), []
    commit = it.world.store.commit
    monkeypatch.setattr(it.world.store, "commit", lambda c: written.append(repr(c)) or commit(c))
    it.answer(reply(status, body))
    it.until(120)
    assert written
    assert "cursor-42" not in "".join(written)
    excerpt = it.detail()["deliveries"][0]["response_excerpt"]
    assert "cronjob" in excerpt and "cursor-42" not in excerpt


def test_a_deleted_job_takes_no_note():
    it = JobSubject(new_world(), steerable=True, completion_timeout_sec=300)
    it.answer(reply(202))
    it.until(60)
    it.delete()
    assert it.complete(note="late")["steering"]["note_saved"] is False
    assert (
        it.world.engine.transact(lambda tx: tx.get(JOBS, it.handle.id)).progress.steering.note
        is None
    )


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"cronjob": []}, "object"),
        ({"cronjob": {"next_in_secs": 5}}, "next_in_sec"),
        ({"cronjob": {"next_in_sec": "5 min"}}, "number"),
        ({"cronjob": {"next_in_sec": True}}, "number"),
        ({"cronjob": {"next_in_sec": -1}}, "number"),
        ({"cronjob": {"next_in_sec": 10**400}}, "number"),
        ({"cronjob": {"next_at": {"a": 1}}}, "ISO 8601"),
        ({"cronjob": {"next_at": "8000-01-01T00:00:00Z"}}, "366 days"),
        ({"cronjob": {"next_in_sec": 5, "stop": True}}, "only one"),
        ({"cronjob": {"stop": "yes"}}, "true or false"),
        ({"cronjob": {"note": "é" * 2049}}, "4096"),
        ({"cronjob": {"note": "\ud800"}}, "surrogate"),
        (b'{"cronjob": {', "not JSON"),
        (b"{'cronjob': {'next_in_sec': 90}}", "not JSON"),
        ({"next_in_sec": 90}, '{"cronjob"'),
        (b'[{"cronjob": {"stop": true}}]', '{"cronjob"'),
        (rb'"{\"cronjob\": {\"stop\": true}}"', '{"cronjob"'),
        (b'{"log": "'.ljust(MAX_REPLY_BYTES, b"x"), "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_directive_is_explained_and_fails_nothing(make, body, named):
    it = make(steerable=True)
    it.answer(reply(body=body))
    it.until(60)
    assert (it.endings(), it.next()) == ([("succeeded", None)], 120)
    assert named in it.detail()["steering"]["not_applied"]


def test_the_budget_rolls_and_does_not_degrade_the_status(make):
    it = make(every=3600, max_runs_per_day=2)
    it.until(3 * 3600)
    assert it.endings()[2:] == [("missed", "max_runs_per_day")]
    assert it.world.status()["status"] == "ok"
    assert it.run_now().status_code == 429
    it.until(27 * 3600)
    assert [second / 3600 for second in it.fired()] == [1, 2, 25, 26]


def test_a_new_budget_counts_the_day_so_far(make):
    it = make()
    it.until(120)
    it.edit(max_runs_per_day=3)
    it.until(300)
    assert it.fired() == [60, 120, 180]
