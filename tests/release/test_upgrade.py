"""The upgrade from format 1: what it converts, and all that can get in its way."""

import json
import re
import sqlite3
from contextlib import closing, suppress
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.adapters.storage.sqlite_connections import Connections
from agentcron.core.agents.agent import AGENTS
from agentcron.core.assembly import open_engine
from agentcron.core.base.errors import CannotStart
from agentcron.core.console.activity import WORTH_SEEING
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.settings import DEFAULTS, JOBS_API_DEFAULTS
from agentcron.core.listing import run_index
from agentcron.core.listing.lists import Search, each_job, list_agents, list_jobs
from agentcron.core.maintenance import upgrade
from agentcron.core.management import run_log
from agentcron.core.policy import Policy
from agentcron.core.ports.store import Change, Record, StoreUnavailable
from tests.release import make_fixture
from tests.release.conftest import (
    DATABASES,
    OLDER,
    fixture_files,
    on_each_database,
    on_exports,
    on_sqlite,
)
from tests.release.stage import Stage, bodies_of, fill_from_export, formats_in, resumed
from tests.support.world import DAY, KEY, MINUTE

NEW_KEY = "n" * 32
# A payload, an instruction, a charter and two reply excerpts.
PRIVATE = ("Grüße", "Renew the domain.", "Keep the renewals in order.", "It broke.", "thanks")


@pytest.fixture(params=fixture_files("export.jsonl", *DATABASES, among=OLDER))
def source(request):
    return request.param


class Killed(BaseException):
    pass


def start(store, *keys):
    return open_engine(store, ManualClock(), AesGcmCipher(keys or [KEY]), Policy())


def content(store, *keys):
    """Every row, without what differs by chance: versions, and the bytes of what is sealed."""
    cipher = AesGcmCipher(keys or [KEY])

    def opened(body):
        return re.sub(r'sealed:[^"]*', lambda it: cipher.unseal(it[0]), body)

    return {
        row._replace(version="", body=opened(row.body)) if isinstance(row, Record) else row
        for row in store.dump()
    }


def interrupted(store, number, interruption):
    """Call `interruption` once, just after that commit. The list is filled if it came to that."""
    commit, numbers, happened = store.commit, count(1), []

    def commit_and_interrupt(changes):
        applied = commit(changes)
        if next(numbers) == number:
            happened.append(True)
            interruption()
        return applied

    store.commit = commit_and_interrupt
    return happened


def kill():
    raise Killed


def lose_the_reply():
    raise StoreUnavailable("the reply was lost")


def old_jobs(store):
    return {it.key[1]: json.loads(it.body) for it in store.scan("jobs", limit=1000)}


def new_jobs(store):
    return {it.key[1]: JOBS.decode(it) for it in store.scan("jobs", limit=1000)}


def rewrite(store, key, edit):
    record = store.get([key])[key]
    store.commit([Change(put=[record._replace(body=edit(record.body))])])


def leaves(it):
    if isinstance(it, dict | list):
        for item in it.values() if isinstance(it, dict) else it:
            yield from leaves(item)
    else:
        yield it


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(upgrade, "BATCH_RECORDS", 40)


def test_every_value_of_every_record_is_kept(store):
    before = {row.key: row for row in store.dump() if isinstance(row, Record)}
    start(store)
    assert formats_in(store) == {2}
    cipher, after = AesGcmCipher([KEY]), store.get(before)
    assert {key[0].partition(":")[0] for key in before.keys() - after.keys()} == {"shelves"}
    for key, record in after.items():
        old = json.loads(before[key].body)
        old.pop("shelved", None)
        if key[0] == "jobs" and "owner" in old:  # These have tests of their own.
            del old["settings"]["catchup_window_sec"]
            old["owner"].pop("initial_requested_at_ms", None)
        kept = set(leaves(json.loads(record.body)))
        kept |= {cipher.unseal(it) for it in kept if str(it).startswith("sealed:")}
        # Nothing stands for an empty text or a default, and the format is no longer 1.
        assert set(leaves(old)) - kept <= {"", "{}", "string", 0, 1}, key
        assert record.expires_at_ms == before[key].expires_at_ms
        assert record.lane == before[key].lane
        assert '"format":1' not in record.body


@on_exports
def test_requests_under_way_keep_their_tokens_and_deadlines(store):
    before, seen = old_jobs(store), set()
    start(store)
    for job_id, job in new_jobs(store).items():
        old = before[job_id]
        if token := old.get("verification", {}).get("send_token"):
            request = job.target.verification.request
            assert (request.token, request.wake_at_ms) == (token, old["verification"]["send_at_ms"])
            seen.add("challenge")
        for run, old_run in zip(job.open_runs, old.get("runs", ()), strict=True):
            attempt = old_run["attempts"][-1]
            assert run.wake_at_ms == attempt.get("overdue_at_ms", attempt["due_at_ms"])
            if run.is_checking:
                assert run.check.token == old_run["check"]["token"]
                assert run.attempts[-1].overdue_at_ms is None
                seen.add("check")
    assert seen == {"challenge", "check"}


@on_exports
def test_each_job_gets_its_kind_of_target(store, known):
    start(store)
    jobs = new_jobs(store)
    assert jobs[known["jobs"]["cron"]["id"]].target.kind == "webhook"
    assert jobs[known["receipt"]["answer"]["job_id"]].target.kind == "inbox"
    assert jobs[known["agents"]["inbox"]["job_id"]].target.kind == "inbox"
    assert [job.target.kind for job in jobs.values() if job.key == "nightly"] == ["handler"]


@on_exports
@pytest.mark.parametrize(("name", "wait_ms"), [("no webhook", DAY), ("watcher", 0), ("inbox", 0)])
def test_initial_processing_waits_only_for_somewhere_to_go(store, known, name, wait_ms):
    def request_it(body):
        job = json.loads(body)
        job["owner"]["initial_requested_at_ms"] = 5000
        return json.dumps(job, separators=(",", ":"))

    key = JOBS.key(known["agents"][name]["job_id"])
    rewrite(store, key, request_it)
    start(store)
    assert store.get([key])[key].wake_at_ms == 5000 + wait_ms


@on_exports
def test_only_agents_that_chose_no_retries_get_the_new_ones(store, known):
    chosen = known["agents"]["watcher"]["job_id"]
    rewrite(store, JOBS.key(chosen), lambda it: it.replace('attempts":5', 'attempts":2'))
    start(store)
    jobs = new_jobs(store)
    assert jobs.pop(chosen).spec.settings == replace(
        DEFAULTS, retry_max_attempts=2, retry_away_sec=0
    )
    assert {job.spec.settings for job in jobs.values() if job.owner} == {DEFAULTS}
    assert jobs[known["jobs"]["cron"]["id"]].spec.settings == JOBS_API_DEFAULTS


def test_the_lists_hold_every_job_and_agent(stage, known):
    tx = stage.engine.begin(known["now_ms"])
    jobs = {job.id for job in tx.scan(JOBS) if not job.owner and job.status != "deleted"}
    assert {job.id for job in each_job(tx)} == jobs != set()
    agents = [agent for agent in tx.scan(AGENTS) if not agent.configuration.deleted]
    assert {it.id for it in list_agents(tx, ["all"], Search()).items} == {it.id for it in agents}
    [watcher] = (agent for agent in agents if agent.configuration.name == "watcher")
    assert list_agents(tx, [watcher.workspace.id], Search(failing=True)).items == [watcher]
    assert list_agents(tx, ["all"], Search("webhook")).items[0].configuration.name == "no webhook"
    assert [job.key for job in list_jobs(tx, Search("night")).items] == ["nightly"]


def test_the_index_of_runs_holds_every_run(stage, known):
    tx = stage.engine.begin(known["now_ms"])
    runs = {run.id for job in tx.scan(JOBS) for run in run_log.newest_first(tx, job)}
    entries = run_index.entries(tx, "all", [*WORTH_SEEING, "unchanged"], ("", "~"), 100)
    assert {entry.run_id for entry in entries} == runs != set()


@on_exports
@pytest.mark.parametrize("trouble", ["a kill", "a lost reply", "another start"])
def test_trouble_after_any_write_changes_nothing_in_the_end(source, store, trouble):
    start(store)
    expected = content(store)
    for number in count(1):
        store = fill_from_export(MemoryStore(), source)
        interruption = {"a kill": kill, "a lost reply": lose_the_reply}.get(trouble)
        happened = interrupted(store, number, interruption or (lambda it=store: start(it)))
        with suppress(Killed):
            start(store)
        if trouble == "a kill":
            start(store)
        assert content(store) == expected
        if not happened:
            break
    assert number > 5


@on_exports
def test_a_slow_upgrader_does_not_undo_what_a_quick_one_went_on_to_do(store, known):
    commit, numbers, job = store.commit, count(), known["jobs"]["cron"]
    path = f"/v1/jobs/{job['id']}"

    def overtaken(changes):
        if any(JOBS.key(job["id"]) in change.expect for change in changes) and not next(numbers):
            resumed(store, known).call("POST", f"{path}/pause", token=job["token"])
        return commit(changes)

    store.commit = overtaken
    assert resumed(store, known).call("GET", path, token=job["token"]).json["status"] == "paused"


@on_exports
def test_an_upgrade_begun_with_a_new_key_needs_that_key_to_finish(store):
    interrupted(store, 3, kill)
    with pytest.raises(Killed):
        start(store, NEW_KEY, KEY)
    with pytest.raises(CannotStart, match="Wrong key"):
        start(store, KEY)


@on_each_database
def test_a_wrong_key_changes_nothing_and_locks_nobody_out(store, monkeypatch):
    before = set(store.dump())
    monkeypatch.setattr(store, "lock_out_older_releases", lambda: pytest.fail("locked out"))
    with pytest.raises(CannotStart, match="Wrong key"):
        start(store, NEW_KEY)
    assert set(store.dump()) == before


@on_exports
def test_a_store_that_stays_away_stops_the_start(store):
    store.commit = lambda _: lose_the_reply()
    with pytest.raises(StoreUnavailable):
        start(store)


@on_exports
@pytest.mark.parametrize("damage", ['{"format":1,"id', '{"format":1}', '{"format":1,"owner":3}'])
def test_a_damaged_record_is_kept_and_named_and_stops_no_other(store, known, caplog, damage):
    key = JOBS.key(known["jobs"]["cron"]["id"])
    rewrite(store, key, lambda _: damage)
    start(store)
    assert store.get([key])[key].body == damage
    assert {it.fields["key"] for it in caplog.records if it.levelname == "ERROR"} == {"/".join(key)}
    store.commit([Change(delete=[key])])
    assert formats_in(store) == {2}


def test_an_upgraded_store_holds_no_private_text(store):
    assert all(text in bodies_of(store) for text in PRIVATE)
    start(store)
    assert [text for text in PRIVATE if text in bodies_of(store)] == []


def test_a_new_store_is_never_given_private_text():
    store, written = MemoryStore(), []
    commit = store.commit
    store.commit = lambda changes: written.append(repr(changes)) or commit(changes)
    make_fixture._live(Stage(store))
    assert all(text in repr(content(store)) for text in PRIVATE)
    assert [text for text in PRIVATE if text in "".join(written)] == []


@on_sqlite
def test_no_private_text_is_left_in_sqlites_files(folder, store, monkeypatch):
    connect = Connections._connect

    def as_most_builds_do(connections, slot):
        connection = connect(connections, slot)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    def found():
        files = [folder / "store.sqlite", folder / "store.sqlite-wal"]
        held = b"".join(path.read_bytes() for path in files if path.exists())
        return [text for text in PRIVATE if text.encode() in held]

    monkeypatch.setattr(Connections, "_connect", as_most_builds_do)
    # An idle connection, such as an old process has, keeps the log from being deleted.
    with closing(sqlite3.connect(folder / "store.sqlite")) as other:
        other.execute("PRAGMA secure_delete = OFF")
        other.executescript("CREATE TABLE freed AS SELECT body FROM records; DROP TABLE freed")
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(store, "erase_freed_space", kill)
            start(store)
        assert found() == list(PRIVATE)
        start(store)
        assert found() == []


@on_each_database
def test_a_second_start_reads_only_the_manifest_and_uses_the_store_as_it_is(store):
    start(store)
    store.dump = store.scan = store.commit = None
    assert upgrade.upgraded(store, ManualClock(), AesGcmCipher([KEY]), Random(0)) is store


@on_sqlite
def test_an_upgraded_sqlite_file_can_be_backed_up_by_another_program(folder, store, known):
    start(store)
    with closing(sqlite3.connect(folder / "store.sqlite")) as other:
        other.execute("VACUUM INTO ?", [str(folder / "backup.db")])
    with closing(SqliteStore(folder / "backup.db")) as restored:
        assert set(restored.dump()) == set(store.dump())
        stage = resumed(restored, known)
        stage.run(10 * MINUTE)
        assert stage.triggers
