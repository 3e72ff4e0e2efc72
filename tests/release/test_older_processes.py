"""Release 1's own code goes on running on a store while this release upgrades it."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from agentcron.core.listing.lists import each_job
from agentcron.core.maintenance import upgrade
from tests.release.conftest import on_each_database, on_sqlite
from tests.release.stage import OwnStore, bodies_of, formats_in, resumed
from tests.support.service import CHECKOUT, clean_environment
from tests.support.world import HOUR, KEY, MINUTE

RELEASE_1 = "b08991d"
NOTHING = {"created": None, "edited": False, "sent": []}

pytestmark = pytest.mark.integration


@pytest.fixture(scope="session")
def release_1(tmp_path_factory):
    git = ["git", "-C", CHECKOUT]
    if subprocess.run([*git, "cat-file", "-e", f"{RELEASE_1}^{{commit}}"]).returncode:
        pytest.skip(f"{RELEASE_1} is not in this clone's history")
    tree = tmp_path_factory.mktemp("release-1")
    archive = subprocess.check_output([*git, "archive", RELEASE_1])
    subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
    return tree


@contextmanager
def running(tree, url, known):
    """Gives a function that lets some time pass for the old process, and has it try to write."""
    script = Path(__file__).with_name("older_process.py").read_text()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, url], cwd=tree, **pipes) as process:

        def ask(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        ask(known)
        yield ask


def take_from_inbox(stage, job):
    path = f"/v1/jobs/{job['job_id']}/inbox"
    triggers = stage.call("POST", path, token=job["management_token"]).json["triggers"]
    return json.dumps(triggers).count("Written late.")


@on_each_database
def test_it_writes_and_sends_nothing_once_the_upgrade_has_begun(
    release_1, url, store, known, monkeypatch
):
    monkeypatch.setattr(upgrade, "BATCH_RECORDS", 60)
    with running(release_1, url, known) as act:
        before = act(0)
        assert before["created"] and before["edited"] and before["sent"]
        commit, during = store.commit, []

        def commit_between_its_tries(changes):
            during.append(act(5 * MINUTE))
            return commit(changes)

        with monkeypatch.context() as patch:
            patch.setattr(store, "commit", commit_between_its_tries)
            stage = resumed(store, known)
        assert len(during) > 5
        assert during == [NOTHING] * len(during)
        rows = set(store.dump())
        assert act(100 * 24 * HOUR) == NOTHING  # By now much is due, and much has expired.
        assert set(store.dump()) == rows

    stage.run(HOUR)
    assert take_from_inbox(stage, before["created"]) == 1
    assert stage.triggers
    assert not set(before["sent"]) & set(stage.sent("delivery_id"))


@on_each_database
def test_it_does_not_start_on_an_upgraded_store(release_1, url, stage):
    settings = clean_environment() | {"AGENTCRON_STORE": url, "AGENTCRON_SECRET_KEY": KEY}
    command = [sys.executable, "-m", "agentcron", "worker"]
    result = subprocess.run(command, cwd=release_1, env=settings, capture_output=True, timeout=60)
    assert result.returncode == 1
    assert b"Upgrade agentcron" in result.stderr


@on_sqlite
@pytest.mark.parametrize("found_by", ["the API", "the worker", "the next start"])
def test_what_it_adds_to_a_store_that_cannot_lock_it_out_is_upgraded(
    release_1, url, store, known, found_by
):
    with running(release_1, url, known) as act:
        resumed(OwnStore(store), known)
        stage = resumed(OwnStore(store), known)  # A later start must expect such writes too.
        late = act(0)
    assert (late["edited"], late["sent"]) == (False, [])
    assert formats_in(store) == {1, 2}

    job = late["created"]
    if found_by == "the API":
        shown = stage.call("GET", f"/v1/jobs/{job['job_id']}", token=job["management_token"])
        assert shown.json["payload"] == {"text": "Written late."}
    elif found_by == "the worker":
        stage.run(2 * MINUTE)
    else:
        stage = resumed(OwnStore(store), known)
        assert formats_in(store) == {2}
    assert job["job_id"] in [it.id for it in stage.engine.transact(lambda tx: list(each_job(tx)))]
    assert "Written late." not in bodies_of(store)
    stage.run(2 * MINUTE)
    assert take_from_inbox(stage, job) == 1


@on_sqlite
def test_it_cannot_hold_up_the_upgrade_of_such_a_store_or_lose_a_job_in_it(
    release_1, url, store, known
):
    own, created = OwnStore(store), []
    with running(release_1, url, known) as act:

        def commit_between_its_writes(changes):
            created.append(act(0)["created"])
            return store.commit(changes)

        own.commit = commit_between_its_writes
        stage = resumed(own, known)
        own.commit = store.commit
    stage.run(5 * MINUTE)
    assert {take_from_inbox(stage, job) for job in created if job} == {1}
