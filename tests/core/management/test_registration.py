import pytest

from agentcron.core.ports.transport import Reply
from tests.support.world import DAY, HOUR, MINUTE, SECOND, World, echo, refusal, reply


def verification(job):
    return job.poll().json["verification"]


def test_echo_then_credentials_once(world):
    job = world.pending_job()
    assert verification(job)["credentials"] == "not_yet_verified"
    world.run()
    assert world.challenges[0]["verify_url"] == job.created["verification"]["verify_url"]
    first, second = job.poll().json, job.poll().json
    assert first["verification"]["credentials"] == "issued_in_this_response"
    assert first["verification"]["last_result"] == "echo_ok"
    assert first["hmac_secret"].startswith("acs_")
    assert first["management_token"].startswith("act_mt_")
    assert "body_signature" not in first
    assert second["verification"]["credentials"] == "already_issued"
    assert "hmac_secret" not in second


@pytest.mark.parametrize("form", ["{}", "{}\r\n", '"{}"', '\ufeff{{"challenge": "{}", "ok": 1}}'])
def test_the_echo_may_be_plain_text_or_json(world, form):
    world.on_challenge = lambda _: reply(
        body=form.format(world.challenges[0]["challenge"]).encode()
    )
    job = world.pending_job()
    world.run()
    assert verification(job)["verified_via"] == "echo"


@pytest.mark.parametrize(
    "body", [b"", b"ok", b"\xff\xfe\x00", b"[" * 9000, b'{"challenge": 5}', rb'"\ud800"']
)
def test_any_other_2xx_waits_for_the_callback(world, body):
    world.on_challenge = lambda _: reply(body=body)
    job = world.pending_job(signature_in_body=True)
    world.run()
    assert verification(job)["last_result"] == "awaiting_callback"
    assert refusal(job.verify("a guess")) == (400, "invalid_challenge")
    issued = job.verify().json
    assert (issued["status"], issued["next_run_at"]) == ("active", world.at(MINUTE))
    assert issued["body_signature"]["field"] == "cronjob_signature"
    assert refusal(job.verify()) == (409, "invalid_state")
    assert verification(job)["credentials"] == "already_issued"


def test_a_callback_may_come_before_the_answer_to_the_challenge(world):
    world.on_challenge = lambda _: None
    job = world.pending_job()
    world.tick(100)
    assert job.verify().status_code == 200
    world.transport.finish(world.transport.requests[0], reply(500))
    world.run()
    assert verification(job)["last_result"] == "callback_ok"


def test_a_callback_after_an_echo_claims_the_credentials(world):
    job = world.pending_job()
    world.run()
    assert "hmac_secret" in job.verify().json
    assert "hmac_secret" not in job.poll().json


def test_an_error_status_with_the_right_echo_verifies_nothing(world):
    world.on_challenge = lambda request: echo(request)._replace(status=500)
    job = world.pending_job()
    world.run(10 * MINUTE)
    assert (verification(job)["status"], verification(job)["last_result"]) == (
        "pending",
        "http_500",
    )
    assert len(world.challenges) == 1


def test_resends_are_spaced_counted_and_void_the_last_challenge(world):
    world.on_challenge = lambda _: Reply("", 0, failure="timeout")
    job = world.pending_job()
    world.run(59 * SECOND)
    too_soon = job.resend()
    assert (*refusal(too_soon), too_soon.headers["Retry-After"]) == (429, "rate_limited", "1")
    for left in (4, 3, 2, 1, 0):
        assert verification(job)["status"] == "pending"
        world.run(MINUTE)
        assert job.resend().json["verification"]["retries_left"] == left
    world.run(MINUTE)
    assert len({challenge["challenge"] for challenge in world.challenges}) == 6
    assert refusal(job.verify(world.challenges[0]["challenge"])) == (400, "invalid_challenge")
    assert verification(job)["status"] == "failed"
    assert refusal(job.resend()) == (409, "invalid_state")


def test_a_challenge_expires_and_a_resend_starts_it_again(world):
    world.on_challenge = lambda _: reply()
    job = world.pending_job()
    world.run(15 * MINUTE)
    assert verification(job)["status"] == "expired"
    assert refusal(job.verify()) == (410, "verification_expired")
    assert job.resend().json["verification"]["expires_at"] == world.at(30 * MINUTE)
    world.run()
    assert job.verify().status_code == 200
    assert refusal(job.resend()) == (409, "invalid_state")


def test_an_unverified_job_is_removed_a_day_after_it_expires(world):
    world.on_challenge = lambda _: reply()
    job = world.pending_job()
    world.run(15 * MINUTE + DAY - 1)
    assert job.poll().status_code == 200
    world.run(2 * SECOND)
    assert job.poll().status_code == 401
    assert not world.store.scan("jobs", limit=1)


def test_a_challenge_lost_in_a_crash_is_sent_again(world):
    world.on_challenge = lambda _: None
    job = world.pending_job()
    world.tick(100)
    world.on_challenge = echo
    world.restart_worker()
    world.run(20 * SECOND)
    assert verification(job)["status"] == "verified"


def test_the_schedule_starts_with_the_credentials(world):
    every, once = world.pending_job(), world.pending_job(schedule={"run_at": world.at(MINUTE)})
    world.run(10 * MINUTE + 7)
    assert not world.triggers
    assert every.poll().json["next_run_at"] == world.at(11 * MINUTE + 7)
    assert once.poll().json["next_run_at"] == world.at(10 * MINUTE + 7 + SECOND)


@pytest.mark.parametrize("worker_is_up", [True, False])
def test_unclaimed_credentials_expire(world, worker_is_up):
    job = world.pending_job()
    world.run()
    (world.run if worker_is_up else world.downtime)(HOUR)
    assert refusal(job.verify()) == (410, "verification_expired")
    polled = job.poll().json
    assert (polled["status"], polled["verification"]["credentials"]) == ("deleted", "expired")


def test_the_registration_token_is_required_and_lifts_the_limits():
    world = World(registration_token="letmein", creates_per_minute=1, pending_per_host=1)
    assert refusal(world.request_job()) == (401, "unauthorized")
    assert refusal(world.request_job(token="wrong")) == (401, "unauthorized")
    assert [world.request_job(token="letmein").status_code for _ in range(3)] == [202] * 3


def test_creations_are_limited_per_client_address():
    world = World(creates_per_minute=2, trusted_proxies=1)

    def create(forwarded_for, **fields):
        return world.request_job(headers={"X-Forwarded-For": forwarded_for}, **fields)

    assert create("2001:db8::1", name=5).status_code == 400
    assert [create(f"spoof-{n}, 2001:db8::{n}").status_code for n in (1, 2, 3)] == [202, 202, 429]
    assert create("2001:db8::1").headers["Retry-After"] == "60"
    assert create("198.51.100.7").status_code == 202
    world.clock.advance(MINUTE)
    assert create("2001:db8::1").status_code == 202


def test_forwarded_for_is_ignored_without_a_trusted_proxy():
    world = World(creates_per_minute=1)
    results = [world.request_job(headers={"X-Forwarded-For": f"198.51.100.{n}"}) for n in (1, 2)]
    assert [result.status_code for result in results] == [202, 429]


def test_live_challenges_are_limited_per_host():
    world = World(pending_per_host=2)
    world.on_challenge = lambda _: reply()
    first, second = world.pending_job(), world.pending_job()
    world.run()
    assert refusal(world.request_job(webhook_url="https://agent.example.:8443/"))[0] == 429
    assert world.request_job(webhook_url="https://other.example/").status_code == 202
    second.verify(next(c["challenge"] for c in world.challenges if c["job_id"] == second.id))
    assert [world.request_job().status_code for _ in range(2)] == [202, 429]
    world.run(15 * MINUTE)
    assert [world.request_job().status_code for _ in range(2)] == [202, 202]
    assert refusal(first.resend()) == (429, "rate_limited")


def test_no_secret_is_stored_in_the_clear(world):
    job = world.job(outgoing_auth={"value": "Bearer hunter2"})
    world.run(MINUTE)
    stored = repr(list(world.store.dump()))
    challenge = world.challenges[0]["challenge"]
    for secret in (job.secret, job.token, job.setup_token, challenge, "hunter2", "secret-path"):
        assert secret not in stored


def test_a_challenge_that_expired_unsent_stays_unsent(world):
    world.pending_job()
    world.downtime(15 * MINUTE)
    world.run()
    assert not world.challenges
