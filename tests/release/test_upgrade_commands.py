"""The commands on a store in format 1, and on one whose upgrade was killed."""

from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from agentcron.adapters.clock import ManualClock, SystemClock
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.maintenance import upgrade
from agentcron.entrypoints.cli import startup
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.doctor.examination import examine
from tests.release.conftest import on_each_database
from tests.release.stage import bodies_of, formats_in, resumed
from tests.release.test_upgrade import NEW_KEY, PRIVATE, Killed, content, interrupted, kill, start
from tests.support.service import Service, eventually
from tests.support.world import KEY

pytestmark = on_each_database


@pytest.fixture(params=["untouched", "half upgraded"])
def rows(request, store, monkeypatch):
    monkeypatch.setattr(startup, "configure_logging", lambda _, **options: None)
    if request.param == "half upgraded":
        monkeypatch.setattr(upgrade, "BATCH_RECORDS", 40)
        interrupted(store, 3, kill)
        with pytest.raises(Killed):
            start(store)
        assert formats_in(store) == {1, 2}
    return set(store.dump())


def run(url, key, *arguments):
    container = Container()
    container.clock.override(ManualClock())
    settings = {"AGENTCRON_STORE": url, "AGENTCRON_SECRET_KEY": key}
    return CliRunner().invoke(main, arguments, env=settings, obj=container, catch_exceptions=False)


@pytest.mark.parametrize(("key", "verdict"), [(KEY, "ok"), (NEW_KEY, "failure")])
def test_doctor_says_that_an_upgrade_is_due_and_tries_the_key(url, store, rows, key, verdict):
    report = examine({"AGENTCRON_STORE": url, "AGENTCRON_SECRET_KEY": key}, ManualClock())
    found = {finding.check: finding for finding in report.findings}
    assert (found["store"].level, found["key"].level) == ("warning", verdict)
    assert "upgrades it" in found["store"].message
    assert found["jobs"].level == found["heartbeat"].level == "skipped"
    assert set(store.dump()) == rows


def test_an_export_writes_nothing_and_its_import_is_upgraded(url, store, rows, known, tmp_path):
    file, target = str(tmp_path / "all.jsonl"), tmp_path / "new.db"
    assert run(url, KEY, "export", file).exit_code == 0
    assert set(store.dump()) == rows
    assert run(f"sqlite:///{target}", KEY, "import", file).exit_code == 0
    assert not any(text.encode() in target.read_bytes() for text in PRIVATE)
    start(store)
    with closing(SqliteStore(target)) as imported:
        assert content(imported) == content(store)
        job = known["jobs"]["cron"]
        shown = resumed(imported, known).call("GET", f"/v1/jobs/{job['id']}", token=job["token"])
        assert shown.json["payload"] == {"edited": True}


def test_rekey_upgrades_first_and_leaves_nothing_to_the_old_key(url, store, rows):
    assert run(url, NEW_KEY, "admin", "rekey").exit_code == 1
    assert set(store.dump()) == rows
    assert run(url, f"{NEW_KEY},{KEY}", "admin", "rekey").exit_code == 0
    assert formats_in(store) == {2}
    start(store, NEW_KEY)
    for text in PRIVATE:
        assert text in repr(content(store, NEW_KEY))
        assert text not in bodies_of(store)


def test_real_processes_that_start_together_all_come_up(url, store, known, tmp_path):
    # With no host known to their resolver, they can send nothing.
    options = {"clock_offset_ms": known["now_ms"] - SystemClock().now_ms(), "hosts": {}}
    with ExitStack() as started:
        serve, worker, api = services = [
            started.enter_context(
                Service(command, url, tmp_path, settings={"SECRET_KEY": KEY}, **options)
            )
            for command in ("serve", "worker", "api")
        ]
        eventually(lambda: serve.events("worker started") and worker.events("worker started"))
        job = known["jobs"]["skipping"]
        for service in (serve, api):
            runs = service.call("GET", f"/v1/jobs/{job['id']}/runs", token=job["token"])
            assert runs["runs"]
        assert any(service.events("store upgraded") for service in services)
    assert formats_in(store) == {2}
