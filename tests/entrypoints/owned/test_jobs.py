import pytest

from agentcron.core.management.declaring_targets import jobs_using
from tests.support.owners import HOURLY, SOON, declare
from tests.support.world import HOUR, MINUTE, WEBHOOK_URL, refusal


def test_a_put_creates_once_and_then_makes_the_job_match(world, ada):
    first = ada.put("standup", prompt="Hello", labels={"team": "a"})
    again = ada.put("standup", prompt="Hello", labels={"team": "a"})
    assert (first.status_code, again.status_code) == (201, 200)
    assert (first.json, first.headers["ETag"]) == (again.json, again.headers["ETag"])
    changed = ada.put("standup", prompt="Bye").json
    assert (changed["job_id"], changed["key"]) == (first.json["job_id"], "standup")
    assert "labels" not in changed
    assert ada.call("GET", "/v1/jobs/by-key/standup").json == changed
    world.run(HOUR)
    assert (world.sent("prompt"), world.challenges) == (["Bye"], [])


def test_a_repeated_put_does_not_fire_a_reminder_again(world, ada):
    for _ in range(3):
        ada.put("reminder", SOON)
        world.run(MINUTE)
    assert len(world.triggers) == 1


def test_a_dry_run_stores_nothing(ada):
    body = {"schedule": HOURLY, "target": "hook"}
    assert ada.call("PUT", "/v1/jobs/by-key/a?dry_run=true", body).status_code == 201
    assert ada.keys() == []


def test_a_deleted_jobs_key_is_free_again(ada):
    path = ada.job("a")
    assert ada.call("DELETE", path).status_code == 200
    assert refusal(ada.call("GET", path)) == (404, "not_found")
    assert refusal(ada.call("GET", "/v1/jobs/by-key/a")) == (404, "not_found")
    assert ada.job("a") != path


def test_a_full_prompt_fits_however_it_is_escaped(world, ada):
    prompt = "é" * 16384
    path = ada.job("a", prompt=prompt)
    assert ada.call("PATCH", f"{path}/settings", {"prompt": prompt}).json["prompt"] == prompt
    assert ada.put("a", prompt=prompt + "!").json["field"] == "prompt"
    too_large = world.job().call("PATCH", "/settings", {"name": prompt})
    assert (too_large.status_code, too_large.json["limit"]) == (413, 65536)


def test_lists_follow_labels_targets_and_statuses(world, ada):
    declare(world, "other", world.member.id)
    ada.job("a", labels={"customer": "1", "plan": "x=y"})
    paused = ada.job("b", labels={"customer": "1"})
    ada.job("c", SOON, "other", labels={"customer": "12"})
    ada.call("POST", f"{paused}/pause")
    world.run(MINUTE)
    assert ada.keys("limit=1") == ["a", "b", "c"]
    assert ada.keys("label=customer=1&limit=1") == ["a", "b"]
    assert ada.keys("label=customer=1&label=plan=x=y&limit=1") == ["a"]
    assert ada.keys("label=customer=1&status=paused") == ["b"]
    assert ada.keys("target=other") == ada.keys("status=completed") == ["c"]
    assert ada.keys("target=other&label=customer=1") == ada.keys("label=Customer=1") == []
    ada.call("PATCH", f"{paused}/settings", {"labels": {"customer": "12"}, "target": "other"})
    assert ada.keys("label=customer=12") == ada.keys("target=other") == ["b", "c"]
    assert ada.keys("label=customer=1") == ada.keys("target=hook") == ["a"]


def test_bulk_counts_the_jobs_that_it_changed(world, ada):
    for number in range(60):
        ada.job(f"j{number}", labels={"all": "yes", "even": str(number % 2 == 0)})
    ada.job("spent", SOON, labels={"all": "yes"})
    world.run(MINUTE)
    assert ada.bulk("pause", ["all=yes", "even=True"]) == 30
    assert [ada.bulk("pause", "all=yes") for _ in "12"] == [30, 0]
    world.run(HOUR)
    assert len(world.triggers) == 1
    assert ada.bulk("resume", {"even": "False"}) == 30
    assert [ada.bulk("delete", "all=yes") for _ in "12"] == [61, 0]
    assert ada.keys() == ada.listed("runs") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "field"),
    [
        ("POST", "/v1/jobs/bulk", {"action": "delete"}, "label"),
        *(
            ("POST", "/v1/jobs/bulk", {"action": "delete", "label": label}, "label")
            for label in ("", "a", "=b", [], {}, {"a": 1}, [["a", "b"]], 7, None)
        ),
        ("POST", "/v1/jobs/bulk?dry_run=true", {"action": "delete", "label": "a=b"}, "dry_run"),
        ("POST", "/v1/runs/retry?label=", None, "label"),
        ("POST", "/v1/runs/retry?label=a=b", {"label": "c=d"}, "label"),
        ("POST", "/v1/runs/retry", {"status": "succeeded"}, "status"),
        ("POST", "/v1/runs/retry", {"since": "01/02/2030"}, "since"),
        ("GET", "/v1/jobs?cursor=x", None, "cursor"),
        ("GET", "/v1/runs?cursor=x", None, "cursor"),
        ("GET", "/v1/jobs?labels=a=b", None, "labels"),
        ("PUT", "/v1/jobs/by-key/b", {"schedule": HOURLY}, "target"),
        ("PUT", "/v1/jobs/by-key/%00", {"schedule": HOURLY, "target": "hook"}, "key"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(ada, method, path, body, field):
    ada.job("a", labels={"a": "b"})
    refused = ada.call(method, path, body)
    assert (refused.status_code, refused.json["field"]) == (400, field)
    assert ada.keys() == ["a"]


def test_a_new_kind_of_target_brings_its_defaults_and_keeps_what_was_chosen(world, ada):
    declare(world, "agent", world.member.id, url="http://127.0.0.1:9/chat")
    path = ada.job("a", retry_base_sec=7)
    job = ada.call("PATCH", f"{path}/settings", {"target": "agent"}).json
    assert (job["retry_max_attempts"], job["timeout_sec"], job["retry_base_sec"]) == (1, 1800, 7)


def test_a_job_that_a_key_registers_is_its_members(world, ada):
    job = world.pending_job(headers={"X-Api-Key": ada.api_key})
    path = f"/v1/jobs/{job.id}"
    assert [each["status"] for each in ada.listed("jobs")] == ["pending_verification"]
    world.run()
    early = ada.call("PATCH", f"{path}/settings", {"schedule": SOON})
    assert refusal(early) == (409, "invalid_state")
    job.token = job.poll().json["management_token"]
    assert ada.call("GET", path).json == job.read()


def test_adoption_keeps_the_job_its_token_and_its_runs(world, ada):
    job = world.job()
    world.run(250 * MINUTE)
    before = job.read()
    assert refusal(ada.call("GET", f"/v1/jobs/{job.id}")) == (404, "not_found")
    for _ in "12":
        assert ada.adopt(job.token, key="old").json["key"] == "old"
    world.run(MINUTE)
    assert ada.keys(name="runs") == ["old"] * 251
    assert job.read("credentials", "webhook") == (before["credentials"], before["webhook"])
    settings = f"/v1/jobs/{job.id}/settings"
    assert ada.call("PATCH", settings, {"labels": {"a": "b"}}).status_code == 200
    assert ada.keys("label=a=b") == ["old"]
    assert ada.call("PATCH", settings, {"timeout_sec": 31}).json["field"] == "timeout_sec"


def test_adoption_takes_no_other_members_job_and_no_key_in_use(world, ada):
    job, bob = world.job(), world.owner(world.authority.member(name="bob"))
    ada.job("taken")
    assert refusal(ada.adopt(job.token[:9] + "!" + job.token[10:])) == (404, "not_found")
    assert refusal(ada.adopt(job.token, key="taken")) == (409, "invalid_state")
    assert bob.adopt(job.token, key="taken").status_code == 200
    assert refusal(ada.adopt(job.token)) == (409, "invalid_state")
    assert refusal(bob.adopt(job.token, key="other")) == (409, "invalid_state")


def test_a_move_that_was_under_way_cannot_redirect_a_job_on_a_target(world, ada):
    job = world.job()
    ada.adopt(job.token, key="old")
    world.on_challenge = lambda _: None
    job.call("PUT", "/webhook", {"url": WEBHOOK_URL + "/new"})
    world.tick(1000)
    assert ada.put("old").json["webhook"]["host"] == ""
    assert refusal(job.verify()) == (400, "invalid_challenge")


def test_the_jobs_that_use_a_target_are_known_until_they_are_over(world, ada):
    def users(name):
        return world.engine.transact(lambda tx: sorted(job.key for job in jobs_using(tx, name)))

    declare(world, "next", world.member.id)
    ada.job("timer", SOON)
    ada.job("told", on_failure="next")
    gone = ada.job("gone", then="next")
    assert (users("hook"), users("next")) == (["gone", "timer", "told"], ["gone", "told"])
    world.run(MINUTE)
    ada.call("DELETE", gone)
    ada.put("told")
    assert (users("hook"), users("next")) == (["told"], [])


@pytest.mark.parametrize("spelling", ["acme/42/pause", "acme%2F42%2Fpause"])
def test_a_key_can_hold_a_slash(ada, spelling):
    path = ada.job(spelling)
    found = ada.call("GET", "/v1/jobs/by-key/acme/42/pause").json
    assert (found["key"], f"/v1/jobs/{found['job_id']}") == ("acme/42/pause", path)
    assert ada.put("acme").status_code == 201
