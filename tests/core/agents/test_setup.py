"""Preparing, inspecting, activating and moving an agent."""

import uuid

import pytest

from tests.support.agents import FRESH
from tests.support.world import DAY, HOUR, MINUTE, SECOND, refusal, reply


@pytest.fixture
def staff(world):
    """An organization key, whose member is in two of three Teams."""
    organization = world.authority.organization()
    teams = [world.authority.team(organization, name) for name in ("B", "A", "Closed")]
    api = world.api_for(world.authority.member(organization, teams[:2]), organization)
    api.teams = teams
    return api


def test_an_agent_needs_only_a_name(world):
    created = world.api.call("POST", "/agents/", {"name": "Scout"})
    assert created.status_code == 201
    assert uuid.UUID(created.json["id"])
    assert created.json["job_id"].startswith("job_")
    assert (created.json["is_active"], created.json["owner_id"]) == (True, world.member.id)


def test_a_name_is_unique_in_its_workspace_however_it_is_typed(world, staff):
    first = world.api.agent(name="Caf\u00e9")
    again = world.api.request_agent(name=" Cafe\u0301 ")
    assert (*refusal(again), again.json["agent_id"]) == (409, "agent_name_exists", first.id)
    renamed = world.api.agent().call("PATCH", body={"name": "Caf\u00e9"})
    assert refusal(renamed) == (409, "agent_name_exists")
    assert staff.request_agent(name="Caf\u00e9").status_code == 201


@pytest.mark.parametrize(("method", "body"), [("PATCH", {"name": "New"}), ("DELETE", None)])
def test_renaming_or_deleting_frees_a_name(world, method, body):
    world.api.agent(name="Old").call(method, body=body)
    assert world.api.request_agent(name="Old").status_code == 201


def test_agents_are_listed_by_name_in_pages(world):
    for name in "cab":
        world.api.agent(name=name)
    first = world.api.call("GET", "/agents/?page_size=2").json
    second = world.api.call("GET", first["next"].partition("/api/v1")[2]).json
    assert [a["name"] for a in first["results"] + second["results"]] == ["a", "b", "c"]
    assert (first["count"], first["previous"], second["next"]) == (3, None, None)
    assert world.api.call("GET", second["previous"].partition("/api/v1")[2]).json == first
    assert world.api.call("GET", "/agents/?name=b").json["count"] == 1


def test_discovery_offers_only_where_the_key_can_place_an_agent(world, staff):
    def places(api):
        found = api.call("GET", "/setup/workspaces/").json["results"]
        return [(place["workspace_type"], place["team_id"]) for place in found]

    b, a, _ = staff.teams
    assert places(world.api) == [("personal", None)]
    assert places(staff) == [("organization_private", None), ("team", a.id), ("team", b.id)]
    world.authority.change(a, active=False)
    assert places(staff) == [("organization_private", None), ("team", b.id)]


def test_a_page_holds_20_by_default_and_100_at_most(world):
    organization = world.authority.organization()
    teams = [world.authority.team(organization, f"T{n}") for n in range(110)]
    api = world.api_for(world.authority.member(organization, teams), organization)
    assert len(api.call("GET", "/setup/workspaces/").json["results"]) == 20
    assert len(api.call("GET", "/setup/workspaces/?page_size=100").json["results"]) == 100
    assert api.call("GET", "/setup/workspaces/?page_size=101").status_code == 400


def test_placement_needs_an_active_team_that_the_key_reaches(world, staff):
    ours, retired, closed = staff.teams
    world.authority.change(retired, active=False)
    assert staff.agent(team_id=ours.id.upper()).read("team_id") == (ours.id,)
    for api, team in [(staff, retired), (staff, closed), (world.api, ours)]:
        assert refusal(api.request_agent(team_id=team.id)) == (404, "not_found")


def test_placement_in_a_team_needs_a_retry_key_and_the_gate(world, staff):
    body = {"name": "Scout", "team_id": staff.teams[0].id}
    assert refusal(staff.call("POST", "/agents/", body)) == (400, "idempotency_key_required")
    world.set_policy(configuration_enabled=False)
    shut = staff.call("POST", "/agents/", body, key=FRESH)
    assert refusal(shut) == (503, "configuration_unavailable")


def test_an_active_create_gets_initial_processing_and_a_check_in_a_day_later(world):
    agent = world.api.agent(schedule=None, proactive_opt_in=False)
    agent.connect()
    world.run(2 * DAY)
    assert [p["event"] for p in world.sent("payload")] == ["initial_processing", "named_schedule"]
    assert world.fired("onboarding_checkin") == [world.at(DAY)]


def test_an_inactive_create_gets_neither_even_once_activated(world, agent):
    world.run(2 * DAY)
    assert (agent.schedule_keys(), agent.runs(), world.triggers) == ([], [], [])


def test_initial_processing_waits_for_a_webhook(world):
    agent = world.api.agent()
    world.downtime(DAY - SECOND)
    agent.connect()
    assert world.fired(None) == [world.at(DAY - SECOND)]


def test_initial_processing_fails_after_a_day_with_nowhere_to_go(world):
    agent = world.api.agent()
    world.downtime(DAY)
    world.run()
    agent.connect()
    assert agent.runs("status", "final_reason") == [("failed", "webhook_not_connected")] * 2
    assert world.triggers == []


def test_the_primary_cadence_does_not_supersede_initial_processing(world):
    world.on_trigger = lambda request: reply(503 if b"initial_proc" in request.body else 200)
    agent = world.api.agent(schedule="@every 1m")
    agent.connect()
    world.run(61 * SECOND)
    world.on_trigger = lambda request: reply()
    world.run(MINUTE)
    assert agent.runs("schedule_key", "status")[0] == (None, "succeeded")


def test_configuration_shows_its_revision_options_and_limits(agent):
    shown = agent.get("configuration/")
    assert shown["configuration_revision"] == agent.etag("configuration/")
    assert shown["workspace"]["workspace_type"] == "personal"
    assert all(shown[name] in values for name, values in shown["options"].items())
    assert list(shown["schedule_limits"].values()) == [100, 50, 2880, 60, 5]


def test_configuring_stores_each_field_and_wakes_nobody(world):
    agent = world.api.agent(is_active=False)
    agent.connect()
    settings = {
        "preferred_llm_tier": "max",
        "whitelist_policy": "manual",
        "contact_approval_mode": "auto_approve_email",
        "proactive_opt_in": True,
    }
    fields = {"name": "New", "charter": "Keep watch.", "schedule": "@hourly", **settings}
    assert agent.configure(**fields).json.items() >= {**fields, "is_active": False}.items()
    world.run(HOUR + MINUTE)
    assert world.triggers == []
    agent.post("activate/")
    world.run(HOUR)
    (payload,) = world.sent("payload")
    assert (payload["event"], payload["settings"]) == ("primary_cadence", settings)
    assert b"Keep watch" not in world.triggers[0].body


@pytest.mark.parametrize(
    "fields",
    [
        {"is_active": True},
        {"team_id": None},
        {"charter": "x" * 65_537},
        {"preferred_llm_tier": "huge"},
        {"name": "  "},
        {"schedule": "every morning"},
        {"schedule": "@every 59s"},
        {"schedule": "@every 99999999999d"},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_bad_configuration_names_its_field_and_changes_nothing(world, fields):
    agent = world.api.agent(is_active=False)
    before = agent.get("configuration/")
    refused = agent.configure(**fields)
    assert (refused.status_code, refused.json["field"]) == (400, *fields)
    assert agent.get("configuration/") == before


def test_a_primary_interval_may_be_longer_than_a_named_one(world):
    assert world.api.request_agent(schedule="@every 3000d").status_code == 201


def test_only_an_inactive_agent_is_configured_or_moved(staff):
    agent = staff.live_agent()
    assert refusal(agent.configure(charter="x")) == (409, "invalid_state")
    assert refusal(agent.move("team", staff.teams[0])) == (409, "invalid_state")


def test_readiness_reads_stored_state_and_tests_nothing(world):
    def blocked():
        return {c["name"] for c in agent.get("readiness/")["checks"] if c["status"] == "blocked"}

    agent = world.api.agent(is_active=False)
    assert blocked() == {"lifecycle", "webhook"}
    agent.connect()
    assert (blocked(), agent.get("readiness/")["ready"]) == ({"lifecycle"}, False)
    agent.post("activate/")
    readiness = agent.get("readiness/")
    assert (readiness["ready"], readiness["execution_tested"]) == (True, False)
    world.run()
    assert (len(world.challenges), world.triggers) == (1, [])


def test_a_deleted_agent_is_gone_with_its_schedules_and_retries(world, agent):
    world.on_trigger = lambda request: reply(503)
    schedule = agent.schedule()
    world.run(MINUTE)
    assert agent.call("DELETE").status_code == 204
    world.run(10 * MINUTE)
    assert len(world.triggers) == 1
    answers = [agent.call("GET"), agent.call("DELETE"), schedule.call("GET")]
    assert [answer.status_code for answer in answers] == [404] * 3
    assert world.api.call("GET", "/agents/").json["count"] == 0


def test_a_move_fences_schedules_and_keeps_future_targets(world, staff):
    agent = staff.agent(is_active=False)
    tick = agent.schedule()
    overdue = agent.schedule("overdue", run_at=world.at(MINUTE))
    future = agent.schedule("future", run_at=world.at(HOUR))
    world.downtime(90 * SECOND)
    assert agent.move("team", staff.teams[0]).json["workspace"]["team_id"] == staff.teams[0].id
    assert [s.read("revision", "enabled", "next_run_at") for s in (tick, overdue, future)] == [
        (2, True, world.at(2 * MINUTE)),
        (2, False, None),
        (2, True, world.at(HOUR)),
    ]


@pytest.mark.parametrize("erase", [False, True])
def test_an_agent_with_any_run_cannot_move(world, staff, erase):
    agent = staff.live_agent()
    schedule = agent.schedule()
    world.run(MINUTE)
    if erase:
        schedule.write("DELETE")
        world.downtime(40 * DAY)
    agent.post("deactivate/")
    assert refusal(agent.move("team", staff.teams[0])) == (409, "invalid_state")


def test_an_agent_that_was_active_but_never_ran_can_move(staff):
    agent = staff.agent()
    agent.post("deactivate/")
    assert agent.runs() == []
    assert agent.move("team", staff.teams[0]).status_code == 200


def test_a_move_stays_inside_the_key_and_never_takes_an_agent_from_a_team(staff):
    first, second, closed = staff.teams
    agent = staff.agent(is_active=False, team_id=first.id)
    assert refusal(agent.move("personal")) == (404, "not_found")
    assert refusal(agent.move("team", closed)) == (404, "not_found")
    assert refusal(agent.move("organization_private")) == (409, "invalid_state")
    assert agent.move("team", second).status_code == 200


def test_a_move_takes_a_team_id_exactly_when_it_is_to_a_team(staff):
    agent = staff.agent(is_active=False)
    assert agent.move("team").json["field"] == "team_id"
    assert agent.move("organization_private", staff.teams[0]).json["field"] == "team_id"


def test_a_move_cannot_make_two_agents_of_one_name(staff):
    staff.agent(name="Twin", team_id=staff.teams[0].id)
    agent = staff.agent(name="Twin", is_active=False)
    assert refusal(agent.move("team", staff.teams[0])) == (409, "agent_name_exists")
