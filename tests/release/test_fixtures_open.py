"""What an earlier release stored opens whole."""

import inspect
import json
import re
from contextlib import suppress
from functools import cache

import msgspec
import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.delivery.deadlines import CLAIM_MS
from agentcron.core.maintenance.export_format import ExportReader
from agentcron.core.ports.store import Record, Tally
from agentcron.core.storage.table import FORMAT_VERSION
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.cli.job.credentials import CredentialsFile
from tests.release import stored
from tests.release.conftest import fixture_files, on_any_sqlite
from tests.release.stage import FIXTURES, Stage, fill_from_export
from tests.support.world import KEY, PUBLIC_URL

ADD_A_FIXTURE = (
    "Make tests/release/history_of_*.py store one, and run `python -m tests.release.make_fixture "
    "NAME` with a new name. Leave the fixtures that exist as they are."
)
# The newest format that has been released. One that is still being added to needs no fixture.
RELEASED_FORMAT = 2
TALLIES_BY_MODULE = {
    "alerts.reports": {"alert-misses"},
    "storage.rate_limits": {"rates"},
    "stats.tallies": {"job-stats", "service-hours", "service-minutes"},
    "stats.totals": {"totals"},
    "maintenance.importing": set(),
    "stats.usage": {"spent-tokens", "spent-cost", "usage"},
}


def kind_of(row):
    return row.key[0].partition(":")[0]


@cache
def tables_named(name):
    return [table for table in stored.tables() if table.partition() == name]


def table_of(record):
    """The one that reads it, and would write it back as it is. Two tables may share a name."""
    for table in tables_named(kind_of(record)):
        with suppress(msgspec.ValidationError):
            again = table.encode(record.key, record.version, table.decode(record))
            if holds(spelt_out(table.decode(again)), json.loads(record.body)):
                # A worker's claim may have moved its wake time a little.
                assert 0 <= (record.wake_at_ms or 0) - (again.wake_at_ms or 0) <= CLAIM_MS
                assert again._replace(body=record.body, wake_at_ms=record.wake_at_ms) == record
                return table
    raise AssertionError(f"No table reads this record whole: {record}")


def spelt_out(it):
    """As JSON, with its defaults: msgspec leaves one out or not by the identity of the value."""
    if isinstance(it, list | tuple):
        return list(map(spelt_out, it))
    if isinstance(it, dict):
        return {key: spelt_out(item) for key, item in it.items()}
    if not isinstance(it, msgspec.Struct):
        return msgspec.to_builtins(it)
    config, fields = it.__struct_config__, spelt_out(msgspec.structs.astuple(it))
    if config.array_like:
        return tuple(json.loads(msgspec.json.encode(it)))
    named = dict(zip(it.__struct_encode_fields__, fields, strict=True))
    return named | {config.tag_field: config.tag}


def holds(now, before):
    """Whether `now` is `before`, with nothing but new fields added."""
    if isinstance(before, list) and isinstance(now, tuple):
        return holds(list(now[: len(before)]), before)
    if isinstance(before, dict) and isinstance(now, dict):
        return all(key in now and holds(now[key], it) for key, it in before.items())
    if isinstance(before, list) and isinstance(now, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def exported_rows(folder):
    with (folder / "export.jsonl").open("rb") as file:
        export = ExportReader(file.readline)
        return [export.header.manifest_record(), *export.rows()]


def rows_of_every_fixture(kind):
    """Once they have been upgraded."""
    stores = [fill_from_export(MemoryStore(), path) for path in FIXTURES.glob("*/export.jsonl")]
    return [row for store in stores for row in Stage(store).store.dump() if isinstance(row, kind)]


@pytest.mark.parametrize("source", fixture_files("export.jsonl", "store.sqlite"))
def test_the_store_holds_every_row_that_was_exported(store, folder):
    lines = (folder / "export.jsonl").read_bytes().splitlines()
    rows = list(store.dump())
    assert len(rows) == json.loads(lines[-1])["rows"] + 1
    assert set(rows) == set(exported_rows(folder))


def test_every_record_is_read_and_written_back_with_nothing_lost(stage):
    assert {table_of(row) for row in stage.store.dump() if isinstance(row, Record)}


def test_every_sealed_value_opens(stage):
    bodies = "".join(row.body for row in stage.store.dump() if isinstance(row, Record))
    opened = set(map(AesGcmCipher([KEY]).unseal, re.findall(r'"(sealed:[^"]*)"', bodies)))
    assert {"https://agent.example/ok", "the gate's password", '"green"'} <= opened


def test_every_released_table_has_a_record_in_a_fixture():
    held = set(map(table_of, rows_of_every_fixture(Record)))
    if RELEASED_FORMAT < FORMAT_VERSION:
        return  # Its new tables get their fixture when it is released.
    absent = set(stored.tables()) - held
    assert not absent, f"No fixture holds {sorted(map(stored.label, absent))}. {ADD_A_FIXTURE}"


def test_every_kind_of_tally_is_in_a_fixture():
    counting = {
        module.__name__.removeprefix("agentcron.core.")
        for module in stored.core_modules()
        if re.search(r"(?<!class )\bTally\(", inspect.getsource(module))
    }
    assert counting == set(TALLIES_BY_MODULE), f"List the new tally here. {ADD_A_FIXTURE}"
    found = set(map(kind_of, rows_of_every_fixture(Tally)))
    assert found == set().union(*TALLIES_BY_MODULE.values()), ADD_A_FIXTURE


def test_the_api_says_all_that_it_said_then(stage, known):
    for before in known["answers"]:
        now = stage.call("GET", before["path"], token=before["token"]).json
        if not holds(now, before["body"]):
            assert now == before["body"], before["path"]


@on_any_sqlite
def test_the_credentials_file_of_the_job_command_opens_whole(folder, known):
    file = CredentialsFile(folder / "job-credentials.json")
    before, job = json.loads(file.path.read_text()), known["jobs"]["cron"]
    saved = file.find(PUBLIC_URL, "cron")
    assert (saved.management_token, saved.hmac_secret) == (job["token"], job["secret"])
    pending = file.find(PUBLIC_URL, known["pending"]["id"])
    assert pending.setup_token == known["pending"]["setup_token"]
    file.write(file.read())
    assert holds(json.loads(file.path.read_text()), before)


@on_any_sqlite
def test_the_secrets_file_of_apply_opens_whole(folder, known):
    file = SecretsFile(folder / "apply-secrets.json")
    before, owed_id = json.loads(file.path.read_text()), known["agents"]["no webhook"]["id"]
    assert file.has_secret(known["agents"]["watcher"]["id"])
    assert file.owed(owed_id) == before[owed_id]["owed"]
    file.keep("another", "another", "acs_another")
    assert holds(json.loads(file.path.read_text()), before)
