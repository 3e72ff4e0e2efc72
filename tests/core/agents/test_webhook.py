"""Where an agent's triggers go, and where they never do."""

import pytest

from tests.support.world import MINUTE, PUBLIC_URL, WEBHOOK_URL, echo, refusal, reply

OTHER_URL = "https://other.example/hook"
AUTH = {"value": "Bearer receiver-password"}


def silence(request):
    return reply()


def call_back(world, agent, challenge):
    return world.call("POST", f"/api/v1{agent.path}webhook/verify/", {"challenge": challenge})


def test_only_the_first_put_shows_the_secret_and_a_repeat_changes_nothing(world):
    agent = world.api.agent(is_active=False)
    assert refusal(agent.call("GET", "webhook/")) == (404, "not_found")
    assert "hmac_secret" in agent.connect(outgoing_auth=AUTH)
    shown = agent.call("GET", "webhook/")
    assert (shown.json["host"], shown.json["verification"]["status"]) == (
        "agent.example",
        "verified",
    )
    assert not any(s in shown.text for s in ("secret-path", "receiver-password", agent.secret))
    assert agent.connect(outgoing_auth=AUTH) == shown.json
    assert len(world.challenges) == 1
    assert "hmac_secret" not in agent.connect(OTHER_URL)


@pytest.mark.parametrize(
    ("body", "would_change"),
    [
        ({"url": WEBHOOK_URL}, False),
        ({"url": OTHER_URL}, True),
        ({"url": WEBHOOK_URL, "outgoing_auth": AUTH}, True),
    ],
)
def test_a_dry_run_only_says_whether_it_would_change(world, agent, body, would_change):
    before = agent.get("webhook/")
    assert agent.call("PUT", "webhook/?dry_run=true", body).json["would_change"] is would_change
    world.run()
    assert (agent.get("webhook/"), len(world.challenges)) == (before, 1)


def test_a_dry_run_of_any_other_write_is_refused_and_not_carried_out(agent):
    for path in ("webhook/", ""):
        assert agent.call("DELETE", f"{path}?dry_run=true").json["field"] == "dry_run"
    assert agent.get("webhook/")["host"] == "agent.example"


def test_no_trigger_goes_to_an_unverified_url(world):
    world.on_challenge = silence
    agent = world.api.live_agent(schedule="@every 1m")
    world.run(MINUTE)
    assert world.triggers == []
    assert agent.runs("status", "final_reason") == [("failed", "webhook_not_connected")]


def test_the_old_url_receives_until_a_callback_verifies_the_new_and_keeps_its_auth(world, agent):
    agent.connect(outgoing_auth=AUTH)
    agent.schedule()
    challenge_headers = []
    world.on_challenge = lambda request: challenge_headers.extend(request.headers) or reply()
    agent.connect(OTHER_URL)
    world.run(MINUTE)
    challenge = world.challenges[-1]
    assert challenge["verify_url"] == f"{PUBLIC_URL}/api/v1{agent.path}webhook/verify/"
    assert refusal(call_back(world, agent, "chl_wrong")) == (400, "invalid_challenge")
    assert call_back(world, agent, challenge["challenge"]).status_code == 200
    world.run(MINUTE)
    sent = [(request.url, request.headers.get("Authorization")) for request in world.triggers]
    assert sent == [(WEBHOOK_URL, AUTH["value"]), (OTHER_URL, None)]
    assert "Authorization" not in challenge_headers


def test_going_back_to_the_verified_url_voids_the_challenge(world, agent):
    world.on_challenge = silence
    agent.connect(OTHER_URL)
    assert agent.connect()["verification"]["status"] == "verified"
    assert call_back(world, agent, world.challenges[-1]["challenge"]).status_code == 400


def test_a_challenge_expires_and_a_retry_replaces_it(world, agent):
    world.on_challenge = silence
    agent.connect(OTHER_URL)
    old = world.challenges[-1]["challenge"]
    assert refusal(agent.call("POST", "webhook/retry/")) == (429, "rate_limited")
    world.downtime(15 * MINUTE)
    assert refusal(call_back(world, agent, old)) == (410, "verification_expired")
    assert agent.call("POST", "webhook/retry/").status_code == 202
    assert call_back(world, agent, old).status_code == 400
    world.on_challenge = echo
    world.run()
    assert agent.get("webhook/")["receiving"]["host"] == "other.example"
    assert refusal(agent.call("POST", "webhook/retry/")) == (409, "invalid_state")


def test_once_its_challenges_are_used_up_the_same_url_starts_afresh(world, agent):
    world.on_challenge = lambda request: reply(500)
    agent.connect(OTHER_URL)
    for _ in range(5):
        world.run(MINUTE)
        agent.call("POST", "webhook/retry/")
    world.run()
    assert agent.get("webhook/")["verification"]["status"] == "failed"
    assert agent.connect(OTHER_URL)["verification"]["retries_left"] == 5


def test_deleting_the_webhook_forgets_its_secret_and_fails_occurrences(world, agent):
    agent.schedule()
    old_secret = agent.secret
    assert agent.call("DELETE", "webhook/").status_code == 204
    world.run(MINUTE)
    assert agent.runs("final_reason") == [("webhook_not_connected",)]
    assert agent.connect()["hmac_secret"] != old_secret


def test_both_secrets_sign_a_schedules_triggers_during_a_rotations_grace(world, agent):
    agent.schedule()
    rotated = agent.call("POST", "webhook/rotate-secret/", {"grace_sec": 90}).json
    assert rotated["hmac_secret"] != agent.secret
    world.run(2 * MINUTE)
    assert [r.headers["X-Cronjob-Signature"].count("v1=") for r in world.triggers] == [2, 1]


def test_a_url_that_a_job_could_not_have_is_refused(agent):
    refused = agent.call("PUT", "webhook/", {"url": "ftp://agent.example/hook"})
    assert (refused.status_code, refused.json["field"]) == (400, "url")
