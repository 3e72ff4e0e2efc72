import pytest

from tests.support.world import DAY, HOUR, MINUTE, SECOND, refusal, reply

STATE = "status", "status_reason", "next_run_at"


def test_defaults_and_masking(world):
    job = world.job(schedule={"cron": "0 9 * * *"}, outgoing_auth={"value": "Bearer x"}).read()
    assert job["schedule"] == {"cron": "0 9 * * *", "timezone": "UTC"}
    assert job["webhook"] == {"host": "agent.example", "url_masked": "https://agent.example/***"}
    assert job["outgoing_auth"] == {"header": "Authorization", "configured": True}
    defaults = {
        "name": None,
        "payload": {},
        "max_runs": None,
        "catchup_policy": "run_once",
        "catchup_window_sec": 3600,
        "retry_max_attempts": 5,
        "retry_base_sec": 30,
        "retry_max_backoff_sec": 3600,
        "timeout_ms": 10_000,
        "signature_in_body": False,
    }
    assert {name: job[name] for name in defaults} == defaults


def test_a_wrong_token_and_a_missing_job_look_the_same(world):
    job, other = world.job(), world.job()
    answers = [
        job.call("GET", token=other.token),
        job.call("GET", token=job.setup_token),
        job.call("PATCH", body={"nonsense": 1}, token="wrong"),
        world.call("GET", f"/v1/jobs/{job.id}"),
        world.call("GET", f"/v1/jobs/job_{'0' * 26}", token=job.token),
        world.call("GET", "/v1/jobs/%00%ff", token=job.token),
    ]
    assert {(answer.status_code, answer.text) for answer in answers} == {(401, answers[0].text)}
    assert job.call("GET", "/verification").status_code == 401


def test_points_while_paused_are_not_made_up(world):
    job = world.job()
    paused = job.call("POST", "/pause").json
    world.run(10 * MINUTE + SECOND)
    assert job.call("POST", "/pause").json == paused
    assert job.call("POST", "/resume").json["next_run_at"] == world.at(11 * MINUTE)
    world.run(MINUTE)
    assert job.runs("scheduled_at", "status") == [(world.at(11 * MINUTE), "succeeded")]


def test_a_pause_logs_an_occurrence_that_was_already_due(world):
    job = world.job()
    world.downtime(MINUTE + 5)
    job.call("POST", "/pause")
    world.run()
    assert job.runs("status", "final_reason") == [("missed", "job_paused")]
    assert world.status()["status"] == "ok"


def test_resuming_a_one_time_job_after_its_time_fires_it_once(world):
    job = world.job(schedule={"run_at": world.at(MINUTE)})
    job.call("POST", "/pause")
    world.run(HOUR)
    job.call("POST", "/resume")
    world.run(HOUR)
    assert job.runs("status") == [("succeeded",)]
    assert job.read(*STATE) == ("completed", "schedule_finished", None)


def test_raising_max_runs_reactivates(world):
    job = world.job(max_runs=2)
    world.run(10 * MINUTE + SECOND)
    assert job.read(*STATE, "run_count") == ("completed", "max_runs_reached", None, 2)
    for action in ("/pause", "/resume"):
        assert refusal(job.call("POST", action)) == (409, "invalid_state")
    assert refusal(job.call("PATCH", body={"max_runs": 2})) == (400, "invalid_request")
    assert job.call("PATCH", body={"signature_in_body": True}).json["status"] == "completed"
    job.call("PATCH", body={"max_runs": 3})
    assert job.read(*STATE) == ("active", None, world.at(11 * MINUTE))
    world.run(HOUR)
    assert world.sent("run_number") == [1, 2, 3]
    assert job.call("PATCH", body={"max_runs": None}).json["status"] == "active"


def test_a_paused_job_takes_a_new_limit_and_stays_paused(world):
    job = world.job()
    job.call("POST", "/pause")
    job.call("PATCH", body={"max_runs": 9})
    assert job.read("status", "max_runs") == ("paused", 9)


@pytest.mark.parametrize(
    ("fields", "patch", "expected"),
    [
        ({"schedule": {"run_at": "2030-01-01T00:00:00Z"}}, {"max_runs": 5}, 409),
        ({}, {}, 400),
        ({}, {"name": "x"}, 400),
        ({"payload": {"id": 2**63}}, {"signature_in_body": True, "max_runs": 5}, 400),
    ],
)
def test_a_refused_update_changes_nothing(world, fields, patch, expected):
    job = world.job(**fields)
    before = job.read()
    world.clock.advance(SECOND)
    assert job.call("PATCH", body=patch).status_code == expected
    assert job.read() == before


def test_delete_stops_the_job_and_revokes_its_tokens(world):
    world.on_trigger = lambda _: reply(500)
    job = world.job(payload={"private": 1})
    world.run(MINUTE)
    assert job.call("DELETE").json["deleted_at"] == world.at(MINUTE)
    (remains,) = world.store.scan("jobs", limit=1)
    assert not any(word in remains.body for word in ("private", "secrets", "endpoint"))
    world.run(DAY)
    assert len(world.triggers) == 1
    assert [job.call("GET").status_code, job.poll().status_code] == [401, 401]
    world.run(30 * DAY)
    assert job.id not in repr(list(world.store.dump()))


def test_rotating_the_token(world):
    job = world.job()
    first = job.token
    rotated = job.call("POST", "/rotate-token", {"grace_sec": 10}).json
    job.token = rotated["management_token"]
    assert first.startswith(rotated["previous"]["prefix"])
    listed = job.call("GET", token=first).json["credentials"]["management_tokens"]
    assert [token["status"] for token in listed] == ["active", "retiring"]
    world.clock.advance(10 * SECOND)
    assert job.call("GET", token=first).status_code == 401
    assert job.call("POST", "/rotate-token", b"null").json["previous"]["status"] == "revoked"
    assert job.call("GET").status_code == 401
