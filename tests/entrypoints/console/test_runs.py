import re

import pytest

from agentcron.core.console import activity
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.results import Answer, save_result
from agentcron.core.management import run_log
from tests.entrypoints.console.test_lists import walk
from tests.entrypoints.owned.test_costs import crowded, rows_read
from tests.support.console import signed_in
from tests.support.night import Night
from tests.support.owners import HOURLY, SOON
from tests.support.world import DAY, HOUR, MINUTE, SECOND, reply

WATCH = {"url": "https://news.example/", "select": "h1"}


@pytest.fixture
def world(tmp_path):
    return Night(tmp_path)


def links_on(page):
    return re.findall(r'<a href="/console(/jobs/\w+/runs/\w+)">(.*?)</a>', page.html)


def listed(tab, **query):
    """The job of each run on every page. Going back from the last page must give the same."""
    pages = list(walk(tab, tab.get("/runs", **query), "next"))
    back = reversed(list(walk(tab, pages[-1], "prev")))
    links = [link for page in pages for link in links_on(page)]
    assert [link for page in back for link in links_on(page)] == links
    return [name for _, name in links]


def latest(tab, **query):
    return links_on(tab.get("/runs", **query))[0][0]


def resend_all(tab, **query):
    chosen = [it for it in tab.get("/runs/retry", **query).values("input", "value") if "." in it]
    return tab.post("/runs/retry", {"run": chosen})


def test_last_night_is_one_page_with_results_as_text(world):
    world.owned("Triage", HOURLY, "claude", prompt="Go")
    world.owned("Billing", SOON)
    world.run(2 * HOUR)
    page = signed_in(world).get("/runs")
    assert "3 runs 2 succeeded 1 failed Triage Succeeded" in page.text
    assert "claude · On time · $0.042 <b>Three</b> new tickets" in page.text
    assert "The answer was 400 Bad Request" in page.text
    assert "b" not in dict(page.tags)


@pytest.mark.parametrize("most_logs", [0, 100])
def test_each_filter_narrows_the_list(world, monkeypatch, most_logs):
    monkeypatch.setattr(activity, "MOST_LOGS_MERGED", most_logs)
    monkeypatch.setattr(activity, "PAGE_SIZE", 2)
    monkeypatch.setattr(activity, "MOST_READ", 3)
    world.owned("Old", SOON, labels={"team": "a"})
    world.run(2 * DAY)
    since = world.at(2 * DAY + HOUR)[:16]
    triage = world.owned("Triage", HOURLY, "claude", prompt="Go", labels={"team": "a"})
    world.run(MINUTE)
    world.owned("Billing", HOURLY, labels={"team": "b"})
    world.run(2 * HOUR + MINUTE)
    for tab in signed_in(world), signed_in(world, world.member):
        assert listed(tab) == ["Billing", "Triage"] * 2
        assert listed(tab, period="1h") == ["Billing", "Triage"]
        assert listed(tab, period="all", outcome="failed") == ["Billing", "Billing", "Old"]
        assert listed(tab, period="7d", label=" team = a") == ["Triage", "Triage", "Old"]
        assert listed(tab, period="all", label="team=a", target="hook") == ["Old"]
        assert listed(tab, period="all", label="team=a", outcome="failed") == ["Old"]
        assert listed(tab, target=" Claude") == listed(tab, job=triage[6:]) == ["Triage"] * 2
        assert listed(tab, since=since, until=since) == ["Triage"]
        assert listed(tab, since=since, until=since, zone="Asia/Tokyo") == []


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ({"label": "team"}, "name=value"),
        ({"since": "last night"}, "From must be"),
        ({"since": "2030-01-02T00:00", "until": "2030-01-01T00:00"}, "To must not"),
        ({"zone": "Mars"}, "time zone"),
        ({"outcome": "odd"}, "from their lists"),
        ({"before": "x"}, "not the address"),
    ],
)
def test_a_bad_filter_is_explained_and_kept(world, query, advice):
    page = signed_in(world).get("/runs", target="kept", **query)
    assert (page.status, advice in page.text) == (400, True), page.text
    assert "kept" in page.values("input", "value")


def test_each_visitor_sees_and_changes_only_their_own_runs(world, acme):
    world.on_trigger = lambda _: reply(400)
    job = world.job(name="Token")
    world.owned("Owned", SOON)
    world.run(MINUTE)
    operator = signed_in(world)
    paths = {name: path for path, name in links_on(operator.get("/runs", outcome="failed"))}
    sweep = "Triage \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} Sweep"
    assert paths.keys() == {"Token", "Owned", sweep}
    for tab, own in [
        (signed_in(world, world.member), "Owned"),
        (signed_in(world, acme.manager), sweep),
        (signed_in(world, token=job.token), "Token"),
    ]:
        assert listed(tab, outcome="failed") == [own]
        assert listed(tab, target="hook") == ["Owned"] * (own == "Owned")
        assert "Send 1 run again" in tab.get("/runs/retry").text
        before = set(world.store.dump())
        for path in (path for name, path in paths.items() if name != own):
            _, _, job_id, _, run_id = path.split("/")
            assert tab.get("/runs", job=job_id).status == tab.get(path).status == 404
            assert tab.post(f"{path}/retry").status == tab.post(f"{path}/stop").status == 404
            assert tab.post("/runs/retry", {"run": f"{job_id}.{run_id}.1"}).status == 404
        assert set(world.store.dump()) == before


def test_a_viewer_is_offered_nothing_and_refused(world, acme):
    world.on_trigger = lambda _: reply(400)
    world.owned("Owned", SOON)
    world.run(MINUTE)
    for member in acme.manager, world.member:
        world.authority.change(member, roles={acme.organization.id: "viewer"})
        tab = signed_in(world, member)
        path = latest(tab, outcome="failed")
        assert "again" not in tab.get("/runs").text + tab.get(path).text
        assert "No run here" in tab.get("/runs/retry").text
        assert tab.post(f"{path}/retry").status == tab.post(f"{path}/stop").status == 403
        chosen = ".".join([*path.split("/")[2::2], "1"])
        assert tab.post("/runs/retry", {"run": chosen}).status == 403


def test_a_failed_run_is_sent_again_alone_or_with_all_that_match(world):
    for key, team in ("one", "a"), ("two", "a"), ("three", "a"), ("other", "b"):
        world.owned(key, SOON, labels={"team": team})
        world.run(MINUTE)
    failed = [request.headers["X-Cronjob-Delivery-Id"] for request in world.requests]
    world.answers["10.1.2.3"], world.requests = reply(), []
    tab = signed_in(world)
    assert "will be sent again" in tab.post(f"{latest(tab, label='team=a')}/retry").text
    world.run(SECOND)
    assert "Sending 2 runs again" in resend_all(tab, label="team=a").text
    assert listed(tab, outcome="open") == ["two", "one"]
    world.run(SECOND)
    resent = [request.headers["X-Cronjob-Delivery-Id"] for request in world.requests]
    assert resent == [failed[2], *failed[:2]]
    assert (listed(tab, outcome="failed"), listed(tab, outcome="open")) == (["other"], [])


def test_a_run_that_cannot_be_sent_again_says_why(world):
    path = world.ada.job("Gone", SOON)
    world.run(MINUTE)
    world.ada.call("DELETE", path)
    tab = signed_in(world)
    text = tab.get(latest(tab)).text
    assert "Its job has been deleted" in text and "Send again" not in text
    assert tab.post(f"{latest(tab)}/retry").status == 409


def test_a_run_that_lasts_is_listed_and_can_be_stopped(world):
    world.answers["claude"] = None
    world.owned("Slow", SOON, "claude", prompt="Go")
    world.tick(10 * SECOND)
    tab = signed_in(world)
    path = latest(tab, outcome="open")
    assert "Stop this run" in tab.get(path).text
    text = tab.post(f"{path}/stop").text
    assert "Someone stopped it" in text and "Stop this run" not in text
    assert (listed(tab, outcome="open"), listed(tab, outcome="cancelled")) == ([], ["Slow"])
    assert "Nothing is failing" in tab.get("/").text


def test_a_runs_page_has_its_usage_its_change_and_its_hand_on(world):
    world.owned("News", HOURLY, "claude", prompt="Read", watch=WATCH, then="chat")
    world.run(2 * HOUR)
    world.headline = "Version &lt;2&gt;"
    world.run(HOUR + MINUTE)
    tab = signed_in(world, world.member)
    text = tab.get(latest(tab, outcome="succeeded")).text
    assert "The change that woke it" in text and "+Version <2>" in text
    assert "Result handed on to chat Succeeded Its answer Posted" in text
    assert "Tokens in 1,200 Tokens out 300 Cost $0.042" in text
    assert "Version" not in repr(list(world.store.dump()))
    for each in signed_in(world), tab:
        assert (len(listed(each)), len(listed(each, outcome="unchanged"))) == (1, 3)
        assert "cancelled" not in each.get("/runs").text
    assert len(world.ada.listed("runs", "status=cancelled")) == 3


def test_spend_is_charted_by_day_for_those_who_reach_it(world, acme):
    triage = world.owned("Triage", {"interval_sec": 86400}, "claude", prompt="Go")
    world.owned("News", {"interval_sec": 86400}, "claude", prompt="Read", watch=WATCH)
    acme.agent.post("deactivate/")
    world.run(3 * DAY + MINUTE)
    for tab in signed_in(world), signed_in(world, world.member):
        text = tab.get("/spend").text
        assert "Cost $0.126 $0.042 today" in text and "Tokens 4,500" in text
        assert "Wake-ups saved 3 1 today" in text
        assert "Cost $0.126" in tab.get(triage).text and "saved" not in tab.get(triage).text
    for tab in signed_in(world, acme.manager), signed_in(world, token=world.job().token):
        assert "no agent has reported" in tab.get("/spend").text


def test_a_page_reads_no_more_in_a_larger_store(monkeypatch):
    monkeypatch.setattr(activity, "MOST_COUNTED", 30)
    monkeypatch.setattr(activity, "MOST_READ", 60)
    worlds = crowded(150), crowded(450)
    for path in "/runs", "/runs?outcome=failed", "/runs?label=all=yes", "/jobs?q=r77", "/spend":
        tabs = [signed_in(world) for world in worlds]
        few, many = (rows_read(tab.world, lambda _, t=tab, p=path: t.get(p)) for tab in tabs)
        assert many <= few + 30, path


def test_a_run_is_listed_from_its_first_moment(world, acme):
    world.on_trigger = lambda _: None
    world.job(name="Hook")
    world.call("POST", "/v1/jobs", {"name": "Inbox", "delivery": "inbox", "schedule": SOON})
    tab = signed_in(world)
    world.tick(MINUTE)
    sweep = "Triage \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} Sweep"
    assert sorted(listed(tab)) == sorted(listed(tab, outcome="open")) == ["Hook", "Inbox", sweep]
    assert listed(tab, outcome="failed") == listed(tab, until=world.at(-HOUR)[:16]) == []
    assert listed(signed_in(world, world.member)) == []


def test_a_second_click_does_not_resend_a_run_that_has_failed_again(world):
    world.owned("Billing", SOON)
    world.run(MINUTE)
    tab = signed_in(world)
    form = {"run": [it for it in tab.get("/runs/retry").values("input", "value") if "." in it]}
    tab.post("/runs/retry", form), world.run(SECOND)
    assert "1 had been sent already" in tab.post("/runs/retry", form).text
    world.run(SECOND)
    assert len(world.requests) == 2
    assert "Sending 1 run again" in resend_all(tab).text
    assert tab.post("/runs/retry", {"run": "a.b"}).status == 400


def test_a_run_that_is_going_again_does_not_show_its_old_failure_as_new(world):
    world.answers["claude"] = reply(500, b"Out of credit")
    world.owned("Triage", SOON, "claude", prompt="Go")
    world.run(MINUTE)
    tab, world.answers["claude"] = signed_in(world), None
    path = latest(tab)
    assert "Result Out of credit" in tab.get(path).text
    tab.post(f"{path}/retry"), world.tick(SECOND)
    assert "Attempt 2 is under way" in tab.get("/runs").text
    assert not re.search("500|Out of credit", tab.get("/runs").text)
    assert "Result of an earlier attempt Out of credit" in tab.get(path).text
    assert "Someone stopped it. Result of an earlier attempt" in tab.post(f"{path}/stop").text


def test_with_no_worker_a_run_is_not_promised(world, acme):
    world.owned("Billing", HOURLY)
    world.run(2 * HOUR + SECOND)
    world.clock.advance(40 * SECOND)
    tab = signed_in(world)
    path = latest(tab, target="hook")
    for page in tab.post(f"{path}/retry"), resend_all(tab, target="hook"):
        assert "No worker is running" in page.text


def test_a_result_that_did_not_reach_its_next_target_is_marked(world):
    world.owned("News", HOURLY, "claude", prompt="Read", then="chat")
    world.run(HOUR + MINUTE)
    tab = signed_in(world)
    assert "handed on" not in tab.get("/runs").text
    world.answers["chat"] = reply(400)
    world.run(HOUR)
    assert tab.get("/runs").text.count("Not handed on to chat") == 1


def test_a_failed_command_shows_its_standard_error(world):
    job_path = world.owned("News", SOON, "claude", prompt="Read", then="chat")
    world.run(MINUTE)

    def fail_both(tx):
        for job in tx.scan(JOBS):
            [run] = run_log.newest_first(tx, job)
            stderr = "Traceback\nNo such room" if job.origin else "Traceback\nDisk full"
            save_result(tx, job.id, run.id, Answer("Starting", exit_code=1, stderr=stderr))

    world.engine.transact(fail_both)
    tab = signed_in(world)
    for path in "/runs", job_path:
        assert "Starting Disk full" in tab.get(path).text
    assert "No such room" in tab.get(latest(tab)).text
