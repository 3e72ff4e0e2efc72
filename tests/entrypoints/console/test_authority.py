import pytest

from tests.support.console import signed_in
from tests.support.world import MINUTE, SECOND


def pages_of(acme):
    run_path = f"{acme.path}/runs/{acme.agent.runs()[0]['run_id']}"
    return f"/agents/{acme.agent.id}", acme.path, run_path


def statuses(tab, paths):
    return {tab.get(path, follow=False).status for path in paths}


def writes(acme):
    agent_path = f"/agents/{acme.agent.id}"
    on_schedule = [f"{acme.path}/{action}" for action in ("pause", "resume", "run")]
    return [*on_schedule, f"{agent_path}/deactivate", f"{agent_path}/activate"]


def test_each_visitor_sees_only_what_they_reach(world, acme):
    job, other_job = world.job(name="Digest"), world.job(name="Backup")
    world.api.live_agent(name="Diary").schedule()
    acme.api.live_agent(name="Drafts").schedule()
    colleague = world.authority.member(acme.organization, [acme.team])
    world.run(MINUTE)
    for tab, names in [
        (signed_in(world), {"Digest", "Backup", "Diary", "Drafts", "Triage"}),
        (signed_in(world, acme.manager), {"Drafts", "Triage"}),
        (signed_in(world, colleague), {"Triage"}),
        (signed_in(world, world.member), {"Diary"}),
        (signed_in(world, token=job.token), {"Digest"}),
    ]:
        lists = "/", "/jobs", "/agents", "/agents?q=d", f"/agents?q={acme.agent.id}"
        seen = " ".join(tab.get(path).text for path in lists)
        assert {n for n in ("Digest", "Backup", "Diary", "Drafts", "Triage") if n in seen} == names
        assert statuses(tab, pages_of(acme)) == {200 if "Triage" in names else 404}
        assert tab.get(f"/jobs/{other_job.id}").status == (200 if "Backup" in names else 404)


def test_nobody_changes_what_they_do_not_reach(world, acme):
    job, other_job = world.job(), world.job()
    for tab in signed_in(world, world.member), signed_in(world, token=job.token):
        before = set(world.store.dump())
        for path in [*writes(acme), f"/jobs/{other_job.id}/pause", f"/jobs/{other_job.id}/run"]:
            assert tab.post(path).status == 404
        assert set(world.store.dump()) == before


def test_a_run_is_found_only_under_its_own_job(world):
    job, other_job = world.job(), world.job()
    world.run(MINUTE)
    path = f"/jobs/{job.id}/runs/{other_job.runs()[0]['run_id']}"
    assert signed_in(world, token=job.token).get(path).status == 404


def test_a_viewer_reads_but_cannot_write(world, acme):
    tab = signed_in(world, acme.manager)
    assert "Run now" in tab.get(acme.path).text
    world.authority.change(acme.manager, roles={acme.organization.id: "viewer"})
    before = set(world.store.dump())
    for path in acme.path, f"/agents/{acme.agent.id}":
        assert tab.get(path).values("form", "action") == ["/console/sign-out"]
    for path in writes(acme):
        page = tab.post(path)
        assert (page.status, "not change it" in page.text) == (403, True)
    assert set(world.store.dump()) == before


@pytest.mark.parametrize(
    ("record", "change", "status"),
    [
        ("manager", {"active": False}, 303),
        ("manager", {"roles": {}}, 404),
        ("manager", {"team_ids": []}, 404),
        ("team", {"active": False}, 404),
        ("organization", {"active": False}, 404),
    ],
)
def test_a_revocation_holds_from_the_next_request(world, acme, record, change, status):
    world.run(MINUTE)
    tab, operator = signed_in(world, acme.manager), signed_in(world)
    paths = pages_of(acme)
    assert statuses(tab, paths) == {200}
    world.authority.change(getattr(acme, record), **change)
    assert statuses(tab, paths) == {status}
    assert "Triage" not in tab.get("/").text + tab.get("/agents").text
    tab.post(f"{acme.path}/pause")
    assert "Paused" not in operator.get(acme.path).text


def test_an_owners_session_ends_with_its_token(world):
    job = world.job()
    tab = signed_in(world, token=job.token)
    job.token = job.call("POST", "/rotate-token", {"grace_sec": 10}).json["management_token"]
    assert tab.get(f"/jobs/{job.id}", follow=False).status == 200
    world.clock.advance(10 * SECOND)
    assert tab.get(f"/jobs/{job.id}", follow=False).status == 303

    tab = signed_in(world, token=job.token)
    job.call("DELETE")
    assert tab.get(f"/jobs/{job.id}", follow=False).status == 303


def test_the_gates_bind_keys_and_not_people(world, acme):
    world.set_policy(configuration_enabled=False, admission_enabled=True, requests_per_minute=1)
    tab = signed_in(world, acme.manager)
    assert "Sweep Paused" in tab.post(f"{acme.path}/pause").text
    assert "Sweep Active" in tab.post(f"{acme.path}/resume").text
    assert "Run on request" in tab.post(f"{acme.path}/run").text
