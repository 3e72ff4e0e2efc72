import io
import json
import tracemalloc
from random import Random

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.contracts.store_model import ODD_TEXTS
from agentcron.core.base.errors import CannotStart, Refusal
from agentcron.core.maintenance import importing
from agentcron.core.maintenance.export_format import MAX_LINE_BYTES, ExportReader
from agentcron.core.maintenance.exporting import export_store
from agentcron.core.maintenance.importing import import_store
from agentcron.core.ports.store import Change, Record, StoreUnavailable, Tally
from agentcron.core.stats.heartbeat import HEARTBEAT_WATCH_MS
from agentcron.core.storage.deployment import MANIFEST_KEY, open_deployment
from tests.support.stores import FlakyStore
from tests.support.world import KEY, MINUTE, World


def ignore(*_):
    pass


def exported(store, clock=None):
    lines = []
    export_store(store, clock or ManualClock(), lines.append, ignore)
    return lines


def load(store, lines, progress=ignore):
    import_store(store, ExportReader(io.BytesIO(b"".join(lines)).readline), Random(), progress)
    return store


def start_service(store):
    open_deployment(store, AesGcmCipher([KEY]), Random(), None)


def refusal_of(action, *arguments):
    with pytest.raises(Refusal) as caught:
        action(*arguments)
    return caught.value.code


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH_ROWS", 4)


@pytest.fixture
def job(world):
    job = world.job(outgoing_auth={"value": "Bearer private"})
    world.run(3 * MINUTE)
    return job


@pytest.fixture
def lines(world, job):
    return exported(world.store)


def test_every_row_moves_exactly(world, job):
    for text in (*ODD_TEXTS, "\r", "\u2028", "\ufeff"):
        record = Record((text, text), text, text, 0, text, 0)
        world.store.commit(
            [Change(put=[record], add=[Tally(record.key, 0), Tally(("t", text), -7)])]
        )
    assert set(load(MemoryStore(), exported(world.store)).dump()) == set(world.store.dump())


def test_secrets_stay_sealed(job, lines):
    text = b"".join(lines).decode()
    assert job.id in text
    assert [s for s in (job.secret, job.token, "private", "secret-path", KEY) if s in text] == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n",
        bytes.rstrip,
        lambda text: "\n".join(
            json.dumps(json.loads(x), sort_keys=True) for x in text.splitlines()
        ).encode(),
    ],
    ids=["windows", "no final newline", "reformatted"],
)
def test_the_way_it_was_saved_makes_no_difference(world, lines, save):
    assert set(load(MemoryStore(), [save(b"".join(lines))]).dump()) == set(world.store.dump())


def test_a_cut_anywhere_is_refused_and_cannot_be_served_from(lines):
    text = b"".join(lines)
    line_ends = [len(b"".join(lines[:count])) for count in range(1, len(lines))]
    for size in (*line_ends, *range(len(lines[0]), len(text) - 1, 97), len(text) - 2):
        target = MemoryStore()
        assert refusal_of(load, target, [text[:size]]) == "export_cut_off"
        with pytest.raises(CannotStart, match=r"unfinished import.*`agentcron import` again"):
            start_service(target)
    with pytest.raises(CannotStart, match="unfinished import"):
        exported(target)


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"\xff\n",
        b"[]\n",
        b'{"x":' + b"[" * 100_000 + b"\n",
        b'{"type":"tally","key":["a","b"],"amount":1}\n',
        b'{"type":"tally","key":["a","\\u0000"],"amount":1}\n',
        b'{"type":"tally","key":["a","\\ud800"],"amount":1}\n',
        b'{"type":"tally","key":["a","b"],"amount":99999999999999999999}\n',
        b'{"type":"record","key":["deployment","manifest"],"version":"","body":""}\n',
    ],
    ids=lambda line: ascii(line[:60]),
)
def test_a_replaced_line_is_refused(lines, line):
    target = MemoryStore()
    assert refusal_of(load, target, [lines[0], line, *lines[2:]]) == "export_damaged"
    with pytest.raises(CannotStart, match="unfinished import"):
        start_service(target)


def test_an_altered_header_a_repeated_row_and_a_second_export_are_refused(lines):
    altered = [lines[0].replace(b"cron.example", b"cron.elpmaxe"), *lines[1:]]
    for damaged in (altered, lines[:2] + lines[1:], lines + lines):
        assert refusal_of(load, MemoryStore(), damaged) == "export_damaged"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (b"", "export_cut_off"),
        (b'{"type":"agentcron-export","format":2,"all":"new"}', "export_too_new"),
        (b"SQLite format 3\0", "not_an_export"),
        ('{"type":"agentcron-export"}'.encode("utf-16"), "not_an_export"),
        (
            b'{"type":"agentcron-export","format":1,"manifest_version":"","manifest":"1"}',
            "not_an_export",
        ),
    ],
)
def test_a_bad_header_is_refused_before_any_write(text, code):
    target = MemoryStore()
    assert refusal_of(load, target, [text]) == code
    assert not list(target.dump())


def test_an_endless_line_is_refused_after_one_bounded_read():
    sizes = []

    def read_line(size):
        sizes.append(size)
        return b"x" * size

    assert refusal_of(ExportReader, read_line) == "export_damaged"
    assert sizes == [MAX_LINE_BYTES + 1]


def test_a_row_that_could_not_be_imported_is_not_exported(world):
    world.store.commit([Change(put=[Record(("p", "k"), "v", "x" * MAX_LINE_BYTES)])])
    assert refusal_of(exported, world.store) == "row_too_large"


def test_memory_does_not_grow_with_the_store(world, tmp_path, monkeypatch):
    class Forgetful(MemoryStore):
        def commit(self, changes):
            return [True] * len(changes)

    monkeypatch.undo()
    body = "x" * 50_000
    world.store.commit([Change(put=[Record(("p", str(n)), "v", body) for n in range(400)])])
    tracemalloc.start()
    try:
        with (tmp_path / "export").open("w+b") as file:
            export_store(world.store, world.clock, file.write, ignore)
            file.seek(0)
            assert import_store(Forgetful(), ExportReader(file.readline), Random(), ignore) == 400
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "fill", [start_service, lambda store: store.commit([Change(add=[Tally(("a", "b"), 1)])])]
)
def test_a_target_that_holds_data_is_left_alone(lines, fill):
    target = MemoryStore()
    fill(target)
    before = set(target.dump())
    assert refusal_of(load, target, lines) == "store_not_empty"
    assert set(target.dump()) == before


def test_a_second_import_leaves_nothing_of_an_unfinished_one(world, lines):
    target = MemoryStore()
    other = World()
    other.job()
    other.run(2 * MINUTE)
    for unfinished in (exported(other.store)[:-1], lines[:-1]):
        assert refusal_of(load, target, unfinished) == "export_cut_off"
    assert set(load(target, lines).dump()) == set(world.store.dump())


def test_a_lost_reply_to_any_write_is_recovered_from(world, lines):
    for failing in range(len(lines) // 4 + 1):
        target, writes = FlakyStore(), iter(range(99))
        target.loses_reply_to = lambda _, writes=writes, failing=failing: next(writes) == failing
        try:
            load(target, lines)
        except StoreUnavailable:
            load(target, lines)
        assert set(target.dump()) == set(world.store.dump())


def test_a_lost_reply_to_the_last_write_is_a_success(world, lines):
    manifest = world.store.get([MANIFEST_KEY])[MANIFEST_KEY]
    target = FlakyStore()
    target.loses_reply_to = lambda changes: manifest in changes[0].put
    assert set(load(target, lines).dump()) == set(world.store.dump())


def test_a_service_that_starts_just_ahead_of_the_import_keeps_the_store(lines):
    target = FlakyStore()
    target.before_commit = lambda: start_service(target.inner)
    assert refusal_of(load, target, lines) == "store_not_empty"
    assert [row.key for row in target.dump()] == [MANIFEST_KEY]


def test_a_service_that_saw_an_empty_store_loses_to_the_import(lines):
    target = FlakyStore()
    target.before_commit = lambda: refusal_of(load, target.inner, lines[:-1])
    with pytest.raises(CannotStart, match="unfinished import"):
        start_service(target)


def test_an_import_that_is_overtaken_writes_no_more(world, lines):
    target = MemoryStore()
    assert refusal_of(load, target, lines, lambda *_: load(target, lines)) == "import_superseded"
    assert set(target.dump()) == set(world.store.dump())


def test_a_beating_worker_is_refused_whatever_time_it_has(world, job):
    class WorkerRunsMeanwhile(ManualClock):
        def wait(self, duration_ms):
            world.clock.advance(duration_ms)
            world.worker.step()

    written = []
    clock = WorkerRunsMeanwhile(world.clock.now_ms() + 60 * MINUTE)
    assert refusal_of(export_store, world.store, clock, written.append, ignore) == "store_in_use"
    assert written == []


def test_a_worker_that_has_just_stopped_costs_a_short_wait_and_the_source_is_untouched(world, job):
    before, stopped_at_ms = set(world.store.dump()), world.clock.now_ms()
    exported(world.store, world.clock)
    assert world.clock.now_ms() - stopped_at_ms == HEARTBEAT_WATCH_MS <= 3000
    assert set(world.store.dump()) == before


@pytest.mark.parametrize(
    "disturb",
    [
        lambda world, job: world.pending_job(),
        lambda world, job: job.call("DELETE"),
        lambda world, job: world.tick(2000),
        lambda world, job: open_deployment(world.store, AesGcmCipher([KEY]), Random(), "http://b"),
    ],
    ids=["api creates", "api deletes", "worker starts", "api starts"],
)
def test_a_write_during_the_export_leaves_it_without_a_trailer(world, job, disturb):
    class Paged(FlakyStore):
        def dump(self):
            return iter(list(world.store.dump()))

    source, written = Paged(), []
    source.inner = world.store

    def progress(stage, rows):
        if (stage, rows) == ("Exporting", 2):
            disturb(world, job)

    assert refusal_of(export_store, source, world.clock, written.append, progress) == "store_in_use"
    assert refusal_of(load, MemoryStore(), written) == "export_cut_off"


def test_an_empty_store_is_not_exported():
    assert refusal_of(exported, MemoryStore()) == "store_empty"
