"""`python -m tests.release.make_fixture NAME` stores one of everything, in fixtures/NAME.

A fixture stands for what users have on disk, so it is never made again: add another beside it.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.adapters.transport.recording import RecordingTransport
from agentcron.core.alerts.alerter import Alerter
from agentcron.core.alerts.sending import Destination
from agentcron.core.maintenance.exporting import export_store
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob
from tests.release.history_of_agents import INTEGRATION_SECRET, Agents
from tests.release.history_of_jobs import Jobs
from tests.release.history_of_targets import OwnedJobs
from tests.release.stage import FIXTURES, METRICS_TOKEN, RECEIVER, Stage
from tests.support.console import login_link, signed_in
from tests.support.world import KEY, MINUTE, PUBLIC_URL, SECOND, reply


def make(folder):
    with closing(SqliteStore(folder / "store.sqlite")) as store:
        stage = Stage(store)
        jobs, agents, known = fill(stage)
        with (folder / "export.jsonl").open("wb") as file:
            export_store(store, stage.clock, file.write, lambda *_: None)
    with closing(sqlite3.connect(folder / "store.sqlite")) as database:
        database.execute("VACUUM")
    (folder / "store.sqlite.key").write_text(f"{KEY}\n")
    save_known(folder, known)
    _save_client_files(folder, jobs, agents)


def fill(stage):
    """Returns the jobs, the agents, and what their users hold and have been told."""
    jobs, agents, owned = _live(stage)
    known = _what_users_hold(stage, jobs, agents)
    known["owned"] = owned.known | {"paths": owned}
    known["answers"] = [_answer(stage, *read) for read in _reads(jobs, agents, owned)]
    metrics = stage.client.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    return jobs, agents, known | {"metrics": metrics.text.splitlines()}


def save_known(folder, known):
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in known.items())
    (folder / "known.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _live(stage):
    jobs = Jobs(stage)
    jobs.fail_until_disabled()
    agents = Agents(stage)
    owned = OwnedJobs(stage)
    owned.begin()
    jobs.begin()
    agents.begin()
    stage.run(14 * MINUTE)
    stage.hangs = True
    jobs.act("lost", "POST", "/run")
    agents.start_a_check()
    stage.tick(SECOND)
    stage.hangs = False
    stage.restart_worker()
    _suffer_outages(stage)
    owned.finish()
    jobs.finish()
    agents.finish()
    stage.hangs = True
    agents.start_a_check()
    jobs.leave_in_flight()
    owned.leave_waiting()
    return jobs, agents, owned


def _suffer_outages(stage):
    """The host sleeps and later the worker dies, while the alert URL is down too."""
    transport = RecordingTransport(lambda _: reply(503))
    destination = Destination(f"{RECEIVER}/alerts", "the alerts' secret")
    alerter = Alerter(stage.engine, transport, destination, watches_heartbeat=True)
    for pass_time in (stage.clock.advance, stage.downtime):
        pass_time(11 * MINUTE)
        stage.run(SECOND)
        for _ in range(2):
            alerter.step()
            stage.run(4 * SECOND)
    for _ in range(2):
        stage.clock.advance(MINUTE)
        alerter.step()


def _what_users_hold(stage, jobs, agents):
    owner = jobs["cron"]
    return {
        "now_ms": stage.clock.now_ms(),
        "jobs": {
            name: {"id": job.id, "token": job.token, "secret": job.secret}
            for name, job in jobs.items()
        },
        **jobs.known,
        "agents": {
            name: {"id": agent.id, "job_id": agent.get()["job_id"], "secret": agent.secret}
            for name, agent in agents.items()
        },
        "api_keys": agents.keys,
        "integration_secret": INTEGRATION_SECRET,
        "login_link": login_link(stage.engine, agents.ada),
        "cookies": {
            "operator": signed_in(stage).cookies,
            "member": signed_in(stage, agents.ada).cookies,
            "owner": signed_in(stage, token=owner.token).cookies,
        },
    }


def _reads(jobs, agents, owned):
    key = owned.owner.api_key
    for path in owned.values():
        for suffix in ("", "/condition", "/usage?days=2"):
            yield path + suffix, key
        for run in owned.act("GET", f"{path}/runs?limit=3")["runs"]:
            yield f"{path}/runs/{run['run_id']}", key
    for job in jobs.values():
        for suffix in ("", "/runs?limit=3", "/stats?window=30d"):
            yield f"/v1/jobs/{job.id}{suffix}", job.token
    for agent in agents.values():
        for suffix in ("", "schedules/", "runs/", "stats/", "integrations/"):
            yield f"/api/v1{agent.path}{suffix}", agent.api.api_key


def _answer(stage, path, token):
    result = stage.call("GET", path, token=token)
    assert result.status_code == 200, result.json
    return {"path": path, "token": token, "body": result.json}


def _save_client_files(folder, jobs, agents):
    saved, job, pending = partial(SavedJob, PUBLIC_URL), jobs["cron"], jobs.known["pending"]
    CredentialsFile(folder / "job-credentials.json").write(
        [
            saved(job.id, "cron", management_token=job.token, hmac_secret=job.secret),
            saved(pending["id"], setup_token=pending["setup_token"]),
        ]
    )
    secrets = SecretsFile(folder / "apply-secrets.json")
    secrets.keep(agents["watcher"].id, "watcher", agents["watcher"].secret)
    secrets.mark_owed(agents["no webhook"].id, "no webhook")


if __name__ == "__main__":
    [name] = sys.argv[1:]
    if (FIXTURES / name).exists():
        sys.exit(f"{name} exists, and a fixture is never made again. Choose another name.")
    with TemporaryDirectory() as scratch:
        make(Path(scratch))
        shutil.copytree(scratch, FIXTURES / name, ignore=shutil.ignore_patterns("*.sqlite-*"))
