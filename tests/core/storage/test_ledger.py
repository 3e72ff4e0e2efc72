"""Safe retries, seen through the API."""

import pytest

from agentcron.core.ports.store import StoreUnavailable
from agentcron.core.storage.ledger import RECEIPTS
from tests.support.agents import CONTRACT, AgentWorld
from tests.support.world import DAY, WEBHOOK_URL, refusal

BODY = {"schedule_key": "tick", "expression": "@daily"}
LONG_KEY = {"Idempotency-Key": "k" * 32}


@pytest.fixture
def world():
    return AgentWorld()


@pytest.fixture
def agent(world):
    return world.api.agent(is_active=False)


def create(agent, body=BODY):
    return agent.call("POST", "schedules/", body, key="k")


def is_replay(result):
    return result.headers.get("Idempotent-Replayed") == "true"


def test_a_replay_is_the_original_answer_even_after_a_later_change(agent):
    schedule = agent.schedule()
    request = {"body": {"name": "Ünï🙂"}, "key": "k", "etag": schedule.etag()}
    first = schedule.call("PATCH", **request)
    schedule.patch(name="Later")
    again = schedule.call("PATCH", **request)
    assert (again.status_code, again.content) == (200, first.content)
    assert again.headers["ETag"] == first.headers["ETag"] != schedule.etag()
    assert (is_replay(first), is_replay(again), schedule.read("name")) == (False, True, ("Later",))


def test_a_deletion_replays(agent):
    for resource, contract in [(agent.schedule(), None), (agent, CONTRACT)]:
        request = {"key": resource.id, "etag": resource.etag(), "contract": contract}
        resource.call("DELETE", **request)
        again = resource.call("DELETE", **request)
        assert (again.status_code, again.content, is_replay(again)) == (204, b"", True)


def test_spacing_and_the_order_of_fields_do_not_make_a_new_request(agent):
    create(agent)
    assert is_replay(create(agent, b'{ "expression":"@daily",\r\n"schedule_key":"tick" }'))


def test_each_part_of_a_request_is_in_its_fingerprint(world, agent):
    request = {"body": {"name": "New"}, "key": "k", "etag": agent.etag(), "contract": CONTRACT}
    assert agent.call("PATCH", **request).status_code == 200
    for changed in (
        agent.call("PUT", **request),
        world.api.agent().call("PATCH", **request),
        agent.call("PATCH", "?a=1", **request),
        agent.call("PATCH", **request | {"body": {"name": "Other"}}),
        agent.call("PATCH", **request | {"etag": agent.etag()}),
        agent.call("PATCH", **request | {"etag": None, "contract": None}),
    ):
        assert refusal(changed) == (409, "idempotency_key_conflict")


def test_a_refusal_leaves_no_receipt(agent):
    assert create(agent, BODY | {"expression": "soon"}).status_code == 400
    assert create(agent).status_code == 201


def test_a_receipt_lasts_24_hours_and_then_its_key_admits_new_work(world, agent):
    create(agent)
    world.downtime(DAY - 1)
    assert is_replay(create(agent))
    world.downtime(1)
    assert create(agent, BODY | {"schedule_key": "other"}).status_code == 201


def test_an_effect_and_its_receipt_are_one_commit(world, agent, monkeypatch):
    commit, commits = world.store.commit, []

    def fail_after_one(changes):
        commits.append(changes)
        if len(commits) > 1:
            raise StoreUnavailable("down")
        return commit(changes)

    monkeypatch.setattr(world.store, "commit", fail_after_one)
    assert create(agent).status_code == 201
    assert (is_replay(create(agent)), agent.schedule_keys()) == (True, ["tick"])


def test_a_retry_that_loses_the_race_to_commit_gets_the_winners_answer(world, monkeypatch):
    commit, answers = world.store.commit, []

    def request():
        answers.append(world.request_job(headers=LONG_KEY).json)

    def overtaken(changes):
        monkeypatch.undo()
        request()
        return commit(changes)

    monkeypatch.setattr(world.store, "commit", overtaken)
    request()
    world.run()
    assert (answers[0], len(world.challenges)) == (answers[1], 1)


def test_a_receipt_is_sealed(world, agent):
    answer = agent.call("PUT", "webhook/", {"url": WEBHOOK_URL}, key="my-retry-key").json
    (receipt,) = world.store.scan(RECEIPTS.partition(), limit=10)
    for text in (answer["hmac_secret"], "agent.example", "my-retry-key"):
        assert text not in receipt.body + receipt.key[1]


def test_each_member_key_has_its_own_receipts(world, agent):
    create(agent)
    other_key = agent.through(world.api_for(world.member))
    assert refusal(create(other_key)) == (409, "schedule_key_exists")


def test_a_service_keeps_its_receipts_across_keys_and_shares_them_with_no_other(world):
    organization = world.authority.organization()
    agent = world.api_for(world.authority.member(organization), organization).agent()
    ours, theirs = (world.authority.service(organization, [agent]) for _ in range(2))
    answers = [create(agent.through(world.api_for(s))) for s in (ours, ours, theirs)]
    assert [(a.status_code, is_replay(a)) for a in answers] == [
        (201, False),
        (201, True),
        (409, False),
    ]


def test_nothing_about_a_deleted_agent_is_replayed(world, agent):
    created = world.api.call("POST", "/agents/", {"name": "Brief"}, key="c").json
    world.api.call("DELETE", f"/agents/{created['id']}/")
    assert world.api.call("POST", "/agents/", {"name": "Brief"}, key="c").status_code == 404
    create(agent)
    agent.call("DELETE")
    assert create(agent).status_code == 404


def test_a_replay_must_still_reach_the_team_that_it_names(world):
    organization = world.authority.organization()
    left, kept = (world.authority.team(organization, name) for name in "ab")
    member = world.authority.member(organization, [left, kept])
    api = world.api_for(member, organization)
    agent = api.agent(is_active=False)
    etag, place = agent.etag("configuration/"), {"team_id": left.id}

    def requests():
        move = {"workspace_type": "team", **place}
        return [
            agent.call("PATCH", "workspace/", move, key="move", etag=etag).status_code,
            api.call("POST", "/agents/", {"name": "Placed", **place}, key="place").status_code,
        ]

    assert requests() == requests() == [200, 201]
    agent.move("team", kept)
    world.authority.change(member, team_ids=[kept.id])
    assert requests() == [404, 404]


def test_creating_a_job_takes_an_optional_key(world):
    first, again = (world.request_job(headers=LONG_KEY) for _ in range(2))
    assert (again.status_code, again.json, is_replay(again)) == (202, first.json, True)
    assert refusal(world.request_job(headers=LONG_KEY, name="x"))[0] == 409
    assert world.request_job().json["job_id"] != world.request_job().json["job_id"]


@pytest.mark.parametrize("length", [31, 256])
def test_an_anonymous_key_must_be_too_long_to_guess_but_not_endless(world, length):
    refused = world.request_job(headers={"Idempotency-Key": "k" * length})
    assert (refused.status_code, refused.json["field"]) == (400, "Idempotency-Key")


def test_replaying_a_job_still_needs_the_registration_token():
    world = AgentWorld(registration_token="the token")
    assert world.request_job("the token", LONG_KEY).status_code == 202
    assert world.request_job(None, LONG_KEY).status_code == 401
