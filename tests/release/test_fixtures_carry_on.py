"""The service carries on from what an earlier release stored, with the credentials of then."""

import json
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from agentcron import ManualClock, Scheduler
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.access.operator import operator_key
from agentcron.core.alerts.alerter import Alerter
from agentcron.core.alerts.sending import Destination
from agentcron.receiver import verify_signed_body, verify_trigger
from tests.release.conftest import DATABASES, fixture_files, on_any_sqlite
from tests.release.history_of_targets import AGENT_TOKEN
from tests.release.stage import ETAG, METRICS_TOKEN, RECEIVER
from tests.support.agents import Api
from tests.support.console import Tab, signed_in
from tests.support.owners import Owner
from tests.support.world import HOUR, MINUTE


def verified(request, secret):
    sent_sec = int(request.headers["X-Cronjob-Timestamp"])
    return verify_trigger(request.body, request.headers, secret, now_sec=sent_sec)


def test_a_worker_carries_on_with_the_jobs(stage, known):
    stage.run(HOUR)
    jobs = known["jobs"]
    sent = {
        name: [verified(request, job["secret"]) for request in stage.triggers_of(job["id"])]
        for name, job in jobs.items()
    }
    for name in ("disabled", "paused", "gone", "completed", "stopping", "long work"):
        assert sent[name] == [], name
    assert len(sent["skipping"]) == 12
    assert sent["retrying"][0]["attempt"] == 3
    assert (sent["in flight"][0]["run_number"], sent["in flight"][0]["attempt"]) == (1, 2)
    assert sent["loop"][0]["previous"]["note"] == "Page 3 is next."

    request = stage.triggers_of(jobs["every field"]["id"])[-1]
    trigger = verified(request, known["retiring"]["secret"])
    assert trigger["payload"]["text"] == 'Grüße, "quoted" 🌍'
    assert request.headers["X-Gate"] == "the gate's password"
    now_sec = stage.clock.now_ms() / 1000
    assert verify_signed_body(request.body, jobs["every field"]["secret"], now_sec=now_sec)


def test_a_worker_carries_on_with_an_agent_and_its_watch(stage, known):
    stage.run(HOUR)
    secret = known["agents"]["watcher"]["secret"]
    requests = [it for it in stage.triggers if b'"schedule_key"' in it.body]
    # The watched value is the one that the agent was last told, so only its cadence wakes it.
    assert [verified(it, secret)["payload"]["schedule_key"] for it in requests] == ["primary"]
    assert requests[0].headers["Authorization"] == "Bearer the agent's own"
    bearer = f"Bearer {known['integration_secret']}"
    checks = [it for it in stage.checks if it.headers["Authorization"] == bearer]
    assert next(it for it in checks if it.url.endswith("/status")).headers["If-None-Match"] == ETAG


@on_any_sqlite
def test_an_embedding_program_opens_the_database_with_its_key_file(folder, known):
    url, clock = f"sqlite:///{folder / 'store.sqlite'}", ManualClock(known["now_ms"])
    scheduler, handled = Scheduler(url, clock=clock, transport=RecordingTransport()), []
    scheduler.handler("tidy")(handled.append)
    before = scheduler.job("nightly")
    declared = scheduler.ensure_job("nightly", "0 3 * * *", handler="tidy", payload={"depth": 2})
    # What the program leaves out takes this release's default.
    defaults = {"catchup_window_sec": 604_800, "retry_away_sec": 86_400}
    assert declared == before | defaults | {"updated_at": declared["updated_at"]}
    scheduler.run_now("nightly")
    scheduler.advance(timedelta(seconds=1))
    assert [trigger["payload"] for trigger in handled] == [{"depth": 2}]


@pytest.mark.parametrize("source", fixture_files("export.jsonl", *DATABASES, among="format-2*"))
def test_a_worker_carries_on_with_targets_watches_and_a_backfill(stage, known):
    owned = known["owned"]
    owner, paths = Owner(stage, owned["api_key"]), owned["paths"]
    stage.feed = ["first", "second", "third"]
    stage.run(20 * MINUTE)

    hooks = [verified(it, owned["secret"]) for it in stage.agents_got if it.url.endswith("/hook")]
    changes = [it["change"]["entries"] for it in hooks if "change" in it]
    assert [[entry["title"] for entry in entries] for entries in changes] == [["third"]]
    assert "All is well." in [it.get("prompt") for it in hooks]
    assert owner.call("GET", paths["business day"]).json["backfill"]["succeeded"] == 2
    assert owner.call("GET", f"{paths['capped']}/condition").json["state"] == "held"

    talks = [it for it in stage.agents_got if it.body == b"Go on."]
    assert len(talks) == 2 and talks[0].url == talks[1].url
    assert talks[0].headers["Authorization"] == f"Bearer {AGENT_TOKEN}"
    polls = {json.loads(it.body)["method"] for it in stage.agents_got if it.url.endswith("/a2a")}
    assert polls == {"GetTask"}
    assert stage.engine.transact(operator_key) == owned["operator_key"]


def test_each_api_key_reaches_what_it_did(stage, known):
    def reach(key):
        result = Api(stage, known["api_keys"][key]).call("GET", "/agents/")
        return sorted(it["name"] for it in result.json.get("results", ())) or result.status_code

    assert reach("personal") == ["halted", "no webhook"]
    assert reach("organization") == ["inbox", "watcher"]
    service = Api(stage, known["api_keys"]["service"])
    for name, status in (("watcher", 200), ("inbox", 404)):
        path = f"/agents/{known['agents'][name]['id']}/schedules/"
        assert service.call("GET", path).status_code == status
    assert reach("revoked") == 401


def test_a_retiring_token_works_until_its_time(stage, known):
    path, token = f"/v1/jobs/{known['jobs']['every field']['id']}", known["retiring"]["token"]
    assert stage.call("GET", path, token=token).status_code == 200
    stage.clock.advance(HOUR)
    assert stage.call("GET", path, token=token).status_code == 401


def test_registrations_that_were_under_way_finish(stage, known):
    pending, unclaimed = known["pending"], known["unclaimed"]
    body = {"challenge": pending["challenge"]}
    assert "hmac_secret" in stage.call("POST", f"/v1/jobs/{pending['id']}/verify", body).json
    path = f"/v1/jobs/{unclaimed['id']}/verification"
    assert "hmac_secret" in stage.call("GET", path, token=unclaimed["setup_token"]).json


def test_a_repeated_request_gets_its_first_answer_and_its_inbox_a_trigger(stage, known):
    receipt = known["receipt"]
    job = stage.call("POST", "/v1/jobs", receipt["body"], headers=receipt["headers"]).json
    assert job == receipt["answer"]
    taken = stage.call("POST", f"/v1/jobs/{job['job_id']}/inbox", token=job["management_token"])
    assert len(taken.json["triggers"]) == 1


def test_long_work_is_completed_at_its_old_url(stage, known):
    done = stage.call("POST", urlsplit(known["complete_url"]).path, {"status": "succeeded"}).json
    assert (done["counted"], done["status"]) == (True, "succeeded")


def test_console_sessions_and_links_still_sign_in(stage, known):
    tabs = {name: Tab(stage) for name in known["cookies"]}
    for name, tab in tabs.items():
        tab.cookies = known["cookies"][name]
    assert "every field" in tabs["operator"].get("/jobs", follow=False).text
    assert "watcher" in tabs["member"].get("/agents", follow=False).text
    assert tabs["owner"].get(f"/jobs/{known['jobs']['cron']['id']}", follow=False).status == 200
    assert "watcher" in signed_in(stage, token=known["login_link"]).get("/agents").text


def test_waiting_alerts_go_out(stage):
    transport = RecordingTransport()
    destination = Destination(f"{RECEIVER}/alerts", "a secret")
    alerter = Alerter(stage.engine, transport, destination, watches_heartbeat=True)
    stage.run(20 * MINUTE)
    while alerter.step():
        pass
    events = {json.loads(request.body)["payload"]["event"] for request in transport.requests}
    assert events >= {"job_disabled", "occurrences_missed", "scheduler_stale"}


def test_the_metrics_go_on_from_their_old_counts(stage, known):
    now = stage.client.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).text
    # More is due than was: the worker now notes an inbox whose triggers nobody takes.
    then = {line for line in known["metrics"] if not line.startswith(("#", "agentcron_backlog"))}
    assert then <= set(now.splitlines())
