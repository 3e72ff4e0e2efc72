"""The command works on the same SQLite file as the API and the worker that it is tested against."""

import json
import shlex
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.access import administration
from agentcron.entrypoints.cli import startup
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config.container import Container
from tests.support.world import KEY, MINUTE, SECOND, WEBHOOK_URL, World

EVERY_MINUTE = {"schedule_key": "tick", "expression": "@every 1m"}


class Site(World):
    def admin(self, command):
        result = self.invoke(f"admin {command} --json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def refused(self, command):
        before = set(self.store.dump())
        result = self.invoke(f"admin {command}")
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert set(self.store.dump()) == before
        return result.stderr

    def invoke(self, command):
        return invoke(command, obj=Container(clock=self.clock), AGENTCRON_SECRET_KEY=KEY)

    def api(self, key, method, path, body=None, retry_key=None):
        headers = {"Idempotency-Key": retry_key} if retry_key else {}
        return self.call(method, f"/api/v1{path}", body, key["api_key"], headers)


def invoke(command, obj=None, **settings):
    env = {"AGENTCRON_STORE": "sqlite:///site.db", "AGENTCRON_SECRET_KEY": None, **settings}
    return CliRunner().invoke(main, shlex.split(command), obj=obj, env=env, catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(startup, "configure_logging", lambda _, **options: None)


@pytest.fixture
def site():
    with closing(SqliteStore("site.db")) as store:
        yield Site(store, configuration_enabled=True)


@pytest.fixture
def acme(site):
    """Ada has put the agent Scout in the Team ops. The service bot has a grant to that Team."""
    site.admin("org create acme")
    site.admin("member create ada")
    site.admin("member join ada --org acme")
    team = site.admin("team create ops --org acme")
    site.admin("team add-member ops ada")
    site.admin("service create bot --org acme")
    site.admin("service grant bot --team ops")
    site.keys = {
        "ada": site.admin("key create --member ada --org acme"),
        "bot": site.admin("key create --service bot"),
    }
    scout = {"name": "Scout", "team_id": team["id"]}
    site.scout = f"/agents/{site.api(site.keys['ada'], 'POST', '/agents/', scout, 'a').json['id']}/"
    return site


def test_a_first_key_needs_nothing_before_it():
    key = json.loads(invoke("admin key create --member ada --json").stdout)
    assert key["api_key"].startswith("act_ak_")
    assert (key["org"], key["scopes"]) == (None, ["agents:read", "agents:manage"])
    listed = invoke("admin key list").stdout
    assert key["prefix"] in listed
    assert key["api_key"] not in listed
    assert not any(key["api_key"].encode() in path.read_bytes() for path in Path().iterdir())


@pytest.mark.parametrize(
    "command",
    ["admin key list", "admin org revoke a", "admin key create --service a", "sync-schedules"],
)
def test_a_missing_database_is_not_created(command):
    result = invoke(command)
    assert (result.exit_code, list(Path().iterdir())) == (1, [])
    assert "There is no database at" in result.stderr


@pytest.mark.parametrize(
    ("holder", "revoke", "status", "undo"),
    [
        ("ada", "key revoke {id}", 401, None),
        ("ada", "key revoke {prefix}", 401, None),
        ("bot", "key revoke {api_key}", 401, None),
        ("ada", "key scopes {id} agents:read", 403, "key scopes {id} agents:read, agents:manage"),
        ("ada", "member revoke ada", 401, "member restore ada"),
        ("ada", "member leave ada --org acme", 401, None),
        (
            "ada",
            "member join ada --org acme --role viewer",
            403,
            "member join ada --org acme --role manager",
        ),
        ("ada", "org revoke acme", 401, "org restore acme"),
        ("bot", "org revoke acme", 401, "org restore acme"),
        ("ada", "team revoke ops", 404, "team restore ops --org acme"),
        ("bot", "team revoke ops", 404, "team restore ops"),
        ("ada", "team remove-member ops ada", 404, "team add-member ops ada"),
        ("bot", "service revoke bot", 401, "service restore bot"),
        ("bot", "org services acme off", 401, "org services acme on"),
        ("bot", "service ungrant bot --team ops", 404, "service grant bot --agent Scout"),
    ],
)
def test_a_revocation_holds_from_the_next_request(acme, holder, revoke, status, undo):
    key = acme.keys[holder]

    def create(retry_key):
        return acme.api(key, "POST", f"{acme.scout}schedules/", EVERY_MINUTE, retry_key)

    first = create("first")
    assert (first.status_code, create("first").status_code) == (201, 201)
    acme.admin(revoke.format(**key))
    assert (create("first").status_code, create("second").status_code) == (status, status)
    if undo:
        acme.admin(undo.format(**key))
        assert create("first").json == first.json


def test_a_grant_to_an_agent_can_be_taken_back_even_after_the_agent_has_gone(acme):
    acme.admin("service ungrant bot --team ops")
    for change, status in [("grant", 200), ("ungrant", 404)]:
        acme.admin(f"service {change} bot --agent scout")
        assert acme.api(acme.keys["bot"], "GET", f"{acme.scout}schedules/").status_code == status
    (agent_id,) = acme.admin("service grant bot --agent scout")["agent_ids"]
    acme.api(acme.keys["ada"], "DELETE", acme.scout)
    assert acme.admin("agent list") == []
    assert acme.admin(f"service ungrant bot --agent {agent_id}")["agent_ids"] == []


def test_nothing_reaches_across_organizations(acme):
    acme.admin("org create rival")
    acme.admin("service create spy --org rival")
    acme.admin("team create labs --org rival")
    for option, kind in [("--agent", "agent"), ("--team", "team")]:
        ours = next(row for row in acme.admin(f"{kind} list") if row["org"] == "acme")
        assert "of that organization" in acme.refused(f"service grant spy {option} {ours['id']}")
    assert "member join" in acme.refused("team add-member labs ada")
    assert "member join" in acme.refused("key create --member ada --org rival")


def test_rejoining_does_not_bring_teams_back(acme):
    acme.admin("member leave ada --org acme")
    acme.admin("member join ada --org acme")
    assert acme.api(acme.keys["ada"], "GET", acme.scout).status_code == 404


def test_setting_up_again_neither_doubles_nor_undoes_anything(acme):
    acme.admin("member join ada --org acme --role viewer")
    acme.admin("service revoke bot")
    topics = ("org", "team", "member", "service")
    before = [acme.admin(f"{topic} list") for topic in topics]
    for command in [
        "org create ' ACME '",
        "member create ada",
        "member join ada --org acme",
        "team create ops --org acme",
        "team add-member ops ada",
        "service create bot --org acme",
        "service grant bot --team ops",
    ]:
        acme.admin(command)
    assert [acme.admin(f"{topic} list") for topic in topics] == before


def test_of_two_racing_creations_one_is_stored(site):
    racers = [site.engine.begin(site.clock.now_ms()) for _ in range(2)]
    for tx in racers:
        administration.create_member(tx, "ada")
    assert list(site.store.commit([tx.change() for tx in racers])) == [True, False]


def test_a_refusal_says_what_to_change(acme):
    for command, advice in [
        ("org halt acne", "Did you mean 'acme'?"),
        ("agent reset Scuot", "Did you mean 'Scout'?"),
        ("key create --member adda --org acme", "Did you mean 'ada'?"),
        ("key create --member ada --scope agent:read", "Did you mean 'agents:read'?"),
        ("key create", "--member or --service"),
        ("service grant bot", "--agent or --team"),
        ("member create ''", "1 to 100 printable"),
        ("member create 'a\udcff\nb'", "1 to 100 printable"),
        ("member revoke '\udcff'", "No member"),
        ("key revoke '\udcff'", "No key"),
        ("job show job_1", "No job"),
    ]:
        assert advice in acme.refused(command)
    almost_a_key = acme.keys["ada"]["api_key"][:-1]
    assert almost_a_key not in acme.refused(f"key revoke {almost_a_key}")
    assert "Did you mean 'ada'?" in acme.invoke("admin key create --member adda").stderr


def test_a_name_that_two_have_needs_an_id_or_an_organization(acme):
    acme.admin("org create rival")
    theirs = acme.admin("team create ops --org rival")
    assert theirs["id"] in acme.refused("team revoke ops")
    assert acme.admin("team revoke ops --org rival") == {**theirs, "revoked": True}
    assert acme.admin(f"team restore {theirs['id'].upper()}") == theirs


@pytest.mark.parametrize("target", ["agent {} Scout", "org {} acme"])
def test_a_halt_stops_triggers_until_its_reset(acme, target):
    acme.api(acme.keys["ada"], "PUT", f"{acme.scout}webhook/", {"url": WEBHOOK_URL})
    acme.api(acme.keys["ada"], "POST", f"{acme.scout}schedules/", EVERY_MINUTE, "s")
    acme.run(SECOND)
    acme.triggers.clear()
    acme.admin(target.format("halt"))
    acme.downtime(3 * MINUTE)
    acme.run(SECOND)
    acme.admin(target.format("reset"))
    acme.run(SECOND)
    assert not acme.triggers
    acme.run(MINUTE)
    assert [payload["schedule_key"] for payload in acme.sent("payload")] == ["tick"]


def test_names_cannot_write_to_the_terminal(acme):
    name = "a\x1b]0;b\x07\x9b2J\n\u202ec"
    assert acme.api(acme.keys["ada"], "PATCH", acme.scout, {"name": name}).status_code == 200
    table = acme.invoke("admin agent list").stdout
    assert r"a\x1b]0;b\x07\x9b2J\n\u202ec" in table
    assert acme.invoke("admin agent list --json").stdout.strip().isprintable()
    assert acme.admin("agent list")[0]["name"] == name


def test_jobs_are_listed_newest_first_and_without_those_of_agents(acme):
    first = acme.job()
    acme.clock.advance(SECOND)
    second = acme.pending_job(webhook_url="https://other.example/hook")

    def listed(options):
        return [row["job_id"] for row in acme.admin(f"job list {options}")]

    assert listed("") == [second.id, first.id]
    assert listed("--host Agent.Example") == listed("--status active") == [first.id]
    assert listed("--limit 1") == [second.id]
    assert "Raise --limit" in acme.invoke("admin job list --limit 1").stderr
    assert not acme.invoke("admin job list --limit 2").stderr
    assert "secret-path" not in acme.invoke(f"admin job show {first.id}").stdout
    assert json.loads(acme.invoke("sync-schedules --json").stdout) == {"checked": 4, "corrected": 0}


def test_a_job_is_paused_and_deleted_in_the_operators_name(site):
    job = site.job()
    site.admin(f"job pause {job.id}")
    site.run(MINUTE + SECOND)
    assert job.read("status_reason", "run_count") == ("paused_by_operator", 0)
    site.admin(f"job delete {job.id}")
    assert job.call("GET").status_code == 401
    assert site.admin(f"job show {job.id}")["status_reason"] == "deleted_by_operator"
    assert (len(site.admin("job list")), len(site.admin("job list --status deleted"))) == (0, 1)


def test_an_unverified_job_can_be_deleted_but_gets_no_token(site):
    job = site.pending_job()
    assert "not been claimed" in site.refused(f"job reissue-token {job.id}")
    site.admin(f"job delete {job.id}")
    site.run(MINUTE)
    assert not site.challenges


def test_a_reissued_token_ends_every_other_at_once(site):
    job = site.job()
    rotated = job.call("POST", "/rotate-token", {"grace_sec": 3600}).json["management_token"]
    reissued = site.admin(f"job reissue-token {job.id}")["management_token"]
    answers = [job.call("GET", token=token).status_code for token in (job.token, rotated, reissued)]
    assert answers == [401, 401, 200]
