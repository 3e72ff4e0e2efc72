import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import tzdata
from click.testing import CliRunner

from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.sqlite_inspection import disk_risks
from agentcron.core.alerts.outbox import raise_alert
from agentcron.core.base.errors import CannotStart
from agentcron.core.stats.heartbeat import beat
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config.container import Container
from agentcron.entrypoints.config.settings import Settings
from tests.support.service import clean_environment

CHECKS = ["settings", "store", "durability", "key", "heartbeat", "clock", "zones", "alerts", "jobs"]
ALERTS = {"ALERT_URL": "http://127.0.0.1:9/private", "ALERT_SECRET": "private" * 5}


class Patient:
    def __init__(self, directory):
        self.directory, self.clock = directory, ManualClock()
        self.database, self.key_file = directory / "agentcron.db", directory / "agentcron.db.key"

    def set_up(self):
        self.engine = Container(settings=Settings(), clock=self.clock).engine()
        self.engine.store.close()

    def beat(self, ahead_ms=0):
        tx = self.engine.begin(self.clock.now_ms() + ahead_ms)
        beat(tx, [], None, "worker", 0)
        self.engine.store.commit([tx.change()])
        self.engine.store.close()

    def run_worker(self, ahead_ms=0):
        def wait(duration_ms):
            self.clock.advance(duration_ms)
            if self.clock.monotonic_ms() % 1000 == 0:
                self.beat(ahead_ms)

        self.beat(ahead_ms)
        self.clock.wait = wait

    def invoke(self, *options, environment=None, **settings):
        variables = {f"AGENTCRON_{name}": text for name, text in settings.items()}
        result = CliRunner().invoke(
            main,
            ["doctor", *options],
            env=variables | (environment or {}),
            obj=Container(clock=self.clock),
            catch_exceptions=False,
        )
        assert "private" not in result.output.replace(str(self.directory), "")
        return result

    def examine(self, **settings):
        """Each check's findings as text. Whatever fails, every check has a say."""
        result = self.invoke("--json", **settings)
        report, found = json.loads(result.stdout), {}
        for finding in report["findings"]:
            line = f"{finding['level']}: {finding['message']}\n"
            found[finding["check"]] = found.get(finding["check"], "") + line
        assert list(found) == CHECKS
        has_failed = any(finding["level"] == "failure" for finding in report["findings"])
        assert (result.exit_code, report["ok"]) == (int(has_failed), not has_failed)
        return found

    def files(self):
        return {path.name: path.read_bytes() for path in self.directory.iterdir()}


@pytest.fixture
def patient(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unproxied = {k: v for k, v in clean_environment().items() if not k.upper().endswith("_PROXY")}
    monkeypatch.setattr("os.environ", unproxied)
    return Patient(tmp_path)


def test_before_the_first_start_it_only_warns_and_creates_nothing(patient):
    result = patient.invoke()
    assert result.exit_code == 0
    assert "warning  heartbeat   No worker has run on this store yet. Start" in result.stdout
    assert "will make a key file" in result.stdout
    assert patient.files() == {}


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "https_proxy"])
def test_it_points_from_the_usual_proxy_variable_to_the_setting(patient, name):
    url = "http://ada:private@127.0.0.1:9"
    found = patient.examine(environment={name: url})["settings"]
    assert found.startswith(f"warning: {name} is set")
    assert "set AGENTCRON_OUTBOUND_PROXY." in found
    assert patient.examine(environment={name: url}, OUTBOUND_PROXY=url)["settings"][:3] == "ok:"


def test_a_running_deployment_is_well(patient):
    patient.set_up()
    patient.run_worker()
    found = patient.examine(**ALERTS)
    assert {found[check][:3] for check in set(CHECKS) - {"durability", "zones"}} == {"ok:"}
    assert patient.key_file.read_text().strip() not in str(found)


def test_it_changes_nothing_even_with_a_new_key_that_a_start_would_register(patient):
    patient.set_up()
    patient.beat()
    before = patient.files()
    found = patient.examine(SECRET_KEY=f"{'private' * 5},{patient.key_file.read_text()}")
    assert found["key"].startswith("ok")
    assert patient.files() == before


def test_every_bad_setting_is_listed_and_the_rest_still_apply(patient):
    found = patient.examine(
        STORE="sqlite:///other.db",
        SECRET_KEY="private",
        SENDS_PER_HOST="many",
        LOG_FORMAT="xml",
        ALERT_URL=ALERTS["ALERT_URL"],
        PUBLIC_ULR="private",
        environment={"AGENT_CRON_STORE": "private", "API_ADMISSION_ENABLE": "1", "API_KEY": "x"},
    )
    for expected in (
        "failure: AGENTCRON_SECRET_KEY must",
        "failure: AGENTCRON_SENDS_PER_HOST must",
        "failure: AGENTCRON_LOG_FORMAT must",
        "AGENTCRON_ALERT_SECRET is required",
        "Did you mean 'AGENTCRON_PUBLIC_URL'",
        "Did you mean 'AGENTCRON_STORE'",
        "Did you mean 'API_ADMISSION_ENABLED'",
    ):
        assert expected in found["settings"]
    assert found["settings"].count("\n") == 7
    assert "other.db" in found["store"]
    assert found["key"].startswith("skipped")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"ALERT_URL": "pager.example/private"}, "ALERT_URL .*https://"),
        ({"ALERT_URL": "https://me:private@pager.example"}, "ALERT_URL .*verify the signature"),
        ({"ALERT_URL": "http://93.184.216.34/private"}, "ALERT_URL .*Use https"),
        ({"ALERT_SECRET": " "}, "ALERT_SECRET is required"),
        ({"ALERT_SECRET": "privateé"}, "ALERT_SECRET .*ASCII"),
    ],
)
def test_alerts_that_could_never_arrive_stop_the_start(settings, advice):
    with pytest.raises(CannotStart, match=advice) as refusal:
        Settings.from_environment({f"AGENTCRON_{k}": v for k, v in (ALERTS | settings).items()})
    assert "private" not in str(refusal.value).replace("private networks", "")


def test_an_alert_url_turns_alerts_on_and_opens_no_network_to_jobs():
    settings = Settings.from_environment({f"AGENTCRON_{k}": v for k, v in ALERTS.items()})
    assert settings.policy().alerts_enabled
    assert not settings.policy().guard.allows("127.0.0.1", "http")
    assert "private" not in repr(settings)


def test_faults_of_the_key_do_not_hide_the_heartbeat(patient):
    patient.set_up()
    patient.run_worker()
    found = patient.examine(SECRET_KEY="private" * 5)
    assert found["key"].startswith("failure: Wrong key")
    assert found["heartbeat"].startswith("ok")
    patient.key_file.chmod(0o644)
    assert "warning: Other users have access" in patient.examine()["key"]
    patient.key_file.unlink()
    assert "Restore that file" in patient.examine()["key"]
    assert not patient.key_file.exists()


@pytest.mark.parametrize(
    ("store", "advice"),
    [
        ("mysql://me:private@db", "is not a store's URL"),
        ("redis://:private@/nine", "is not a Redis URL"),
        ("memory://", "keeps nothing"),
        ("sqlite:///missing/a.db", "Create it"),
        ("sqlite:///.", "is a directory"),
        ("sqlite:///notes.txt", "is not an SQLite database"),
    ],
)
def test_a_store_that_cannot_be_used_is_a_failure(patient, store, advice):
    (patient.directory / "notes.txt").write_text("Not a database.\n" * 100)
    found = patient.examine(STORE=store)
    assert found["store"].startswith("failure")
    assert advice in found["store"]
    assert found["heartbeat"].startswith("skipped")
    assert list(patient.files()) == ["notes.txt"]


def test_damaged_data_is_a_finding_and_no_traceback(patient):
    patient.set_up()
    with closing(sqlite3.connect(patient.database)) as db, db:
        db.execute("UPDATE records SET body = 'private'")
    assert "restore a backup" in patient.examine()["store"]


def test_a_path_cannot_forge_a_line_or_break_the_output(patient):
    assert "a\\nb\\udcff.db" in patient.invoke(STORE="sqlite:///a\nb\udcff.db").stdout


@pytest.mark.parametrize(("age_ms", "level"), [(10_000, "warning"), (31_000, "failure")])
def test_a_worker_that_has_stopped(patient, age_ms, level):
    patient.set_up()
    patient.beat(-age_ms)
    found = patient.examine()
    assert found["heartbeat"].startswith(f"{level}: No worker has written a heartbeat since")
    assert found["clock"].startswith("skipped")


@pytest.mark.parametrize(
    ("ahead_ms", "expected"),
    [
        (1500, "ok"),
        (5000, "warning: A worker's clock is 5 s ahead of"),
        (-60_000, "warning: A worker's clock is 60 s behind"),
        (-400_000, "failure: A worker's clock is 400 s behind"),
    ],
)
def test_a_workers_wrong_clock_is_not_taken_for_its_death(patient, ahead_ms, expected):
    patient.set_up()
    patient.run_worker(ahead_ms)
    found = patient.examine()
    assert found["clock"].startswith(expected)
    assert found["heartbeat"].startswith("ok")


@pytest.mark.parametrize(("release", "level"), [("2026a", "ok"), ("2025c", "warning")])
def test_zone_data_from_before_last_year_is_old(patient, monkeypatch, release, level):
    monkeypatch.setattr(tzdata, "IANA_VERSION", release)
    assert patient.examine()["zones"].startswith(f"{level}: The zone data is release {release}")


def test_an_alert_that_is_stuck(patient):
    patient.set_up()
    patient.engine.transact(lambda tx: raise_alert(tx, "job_disabled", "A test."))
    patient.engine.store.close()
    patient.clock.advance(61_000)
    assert patient.examine(**ALERTS)["alerts"].startswith("warning: A job_disabled alert")


MOUNTS = r"""overlay / overlay rw 0 0
/dev/sda1 /srv ext4 rw 0 0
nas:/export /srv/shared\040files nfs4 rw 0 0
/dev/sdb1 /run ext4 rw 0 0
tmpfs /run tmpfs rw 0 0
"""


@pytest.mark.parametrize(
    ("path", "free_mib", "expected"),
    [
        ("/srv/a.db", 5000, []),
        ("/srv/shared files too/a.db", 5000, []),
        ("/srv/shared files/x/a.db", 5000, ["network file system (nfs4)"]),
        ("/run/a.db", 20, ["in memory (tmpfs)", "20 MiB free"]),
        ("/tmp/x/a.db", 5000, ["temporary directory"]),
        ("/app/a.db", 5000, ["container's own layer"]),
    ],
)
def test_where_an_sqlite_file_is_at_risk(path, free_mib, expected):
    risks = disk_risks(Path(path), MOUNTS, free_mib)
    assert all(words in risk for words, risk in zip(expected, risks, strict=True))


def test_a_backup_is_examined_and_left_as_it_is(patient):
    patient.set_up()
    with closing(sqlite3.connect(patient.database)) as connection:
        connection.execute("VACUUM INTO 'backup.db'")
    before = patient.files()
    key = patient.key_file.read_text().strip()
    found = patient.examine(STORE="sqlite:///backup.db", SECRET_KEY=key)
    assert "opens the store's secrets" in found["key"]
    assert patient.files() == before


def test_a_damaged_database_is_sent_to_its_backup(patient):
    patient.set_up()
    patient.database.write_bytes(patient.database.read_bytes()[:5000])
    assert "restore a backup" in patient.examine()["store"]
