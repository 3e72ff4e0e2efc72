import json
import re
from contextlib import closing
from itertools import count
from random import Random

import falcon.testing
import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.assembly import open_engine
from agentcron.core.base.errors import CannotStart, Refusal
from agentcron.core.console import sessions
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.maintenance import rekeying
from agentcron.core.maintenance.batches import BATCH_CHARACTERS
from agentcron.core.ports.store import Change, Record, StoreUnavailable, Tally
from agentcron.core.storage.deployment import MANIFEST_KEY
from agentcron.entrypoints.web import create_app
from tests.core.watches.watched import Watched
from tests.support.agents import AgentWorld
from tests.support.receiver import Arrival
from tests.support.stores import FlakyStore
from tests.support.world import KEY, MINUTE, PUBLIC_URL, SECOND, WEBHOOK_URL, World, reply

NEW_KEY = "n" * 32
OLD, NEW, BOTH = AesGcmCipher([KEY]), AesGcmCipher([NEW_KEY]), AesGcmCipher([NEW_KEY, KEY])
OLD_HEADER = OLD.seal("").rpartition(":")[0]


@pytest.fixture
def world():
    return World(FlakyStore())


def restart(world, cipher):
    world.engine = open_engine(world.store, world.clock, cipher, world.engine.policy, PUBLIC_URL)
    world.client = falcon.testing.TestClient(create_app(world.engine))
    world.restart_worker()


def rekey(world, progress=lambda stage, rows: None):
    return rekeying.rekey(world.store, BOTH, world.clock, Random(), progress)


def rotate(world):
    restart(world, BOTH)
    rekey(world)
    assert not under_the_old_key(world)
    restart(world, NEW)


def under_the_old_key(world):
    records = (row for row in world.store.dump() if isinstance(row, Record))
    return [record.key for record in records if OLD_HEADER in record.body]


def put(world, name, content, **more):
    """In a table that the code has never heard of."""
    record = Record(("unknown:scope", name), f"{Random().random()}", json.dumps(content), **more)
    world.store.inner.commit([Change(put=[record])])
    return record


def stored(world, record):
    return world.store.get([record.key]).get(record.key)


def is_signed(request, secret):
    return Arrival(0, "", request.headers, request.body).is_signed_with(secret)


def test_a_job_keeps_its_webhook_secrets_note_and_token(world):
    world.uses_additions = True
    auth = {"header": "Authorization", "value": "Bearer mine"}
    job = world.job(outgoing_auth=auth, steerable=True)
    second_secret = job.call("POST", "/rotate-secret", {}).json["hmac_secret"]
    world.on_trigger = lambda request: reply(body={"cronjob": {"note": "page 7"}})
    world.run(MINUTE)
    rotate(world)
    world.run(MINUTE)
    trigger = world.triggers[1]
    assert (trigger.url, trigger.headers["Authorization"]) == (WEBHOOK_URL, "Bearer mine")
    assert is_signed(trigger, job.secret) and is_signed(trigger, second_secret)
    assert world.sent("previous")[1]["note"] == "page 7"
    assert job.runs("status") == [("succeeded",)] * 2


def test_a_challenge_a_receipt_and_a_lane_outlast_the_old_key(world):
    world.on_challenge = lambda request: reply()
    retry = {"Idempotency-Key": "k" * 32}
    job = world.pending_job(headers=retry)
    world.run()
    rotate(world)
    assert world.request_job(headers=retry).json == job.created
    assert job.verify().status_code == 200
    keys = [JOBS.key(job.id), JOBS.key(world.pending_job().id)]
    earlier, later = (record.lane for record in world.store.get(keys).values())
    assert earlier == later != ""


def test_a_ticket_outlasts_the_old_key(world):
    world.uses_additions = True
    job = world.job(completion_timeout_sec=600)
    world.on_trigger = lambda request: reply(202)
    world.run(MINUTE)
    rotate(world)
    path = world.sent("complete_url")[0].removeprefix(PUBLIC_URL)
    assert world.call("POST", path, {"status": "succeeded"}).status_code == 200
    assert job.runs("status") == [("succeeded",)]


def test_an_agent_keeps_its_key_etag_and_webhook():
    world = AgentWorld()
    agent = world.api.live_agent()
    agent.schedule(expression="@every 1m")
    etag = agent.etag()
    rotate(world)
    assert agent.etag() == etag
    world.run(MINUTE)
    assert len(world.fired("tick")) == 1


def test_a_watch_keeps_its_credential_etag_and_last_value():
    it = Watched()
    it.show("A", "A")
    rotate(it.world)
    it.show("A", "B")
    before, after = it.world.checks[1:3]
    assert after.headers == before.headers
    assert {"Authorization", "If-None-Match"} <= after.headers.keys()
    assert it.values() == ["A", "B"]


def test_a_console_session_and_a_login_link_outlast_the_old_key(world):
    def link_token(tx):
        return sessions.issue_link(tx, None).url.rpartition("=")[2]

    used, unused = (world.engine.transact(link_token) for _ in range(2))
    session = world.engine.transact(lambda tx: sessions.sign_in(tx, used))
    rotate(world)
    assert world.engine.transact(lambda tx: sessions.visitor_of(tx, session))
    assert world.engine.transact(lambda tx: sessions.sign_in(tx, unused))


def test_only_the_secrets_and_the_version_of_any_record_change(world):
    content = {
        "a": [OLD.seal("1"), {OLD.seal("2"): NEW.seal("3")}],
        "é\\": 10**30,
        "": OLD.seal(""),
    }
    before = put(world, "x", content, wake_at_ms=5, lane="lane", expires_at_ms=7)
    plain = put(world, "y", {"a": 1})
    world.store.commit([Change(add=[Tally(before.key, 3)])])
    assert rekey(world) == 1
    after = stored(world, before)
    assert after.version != before.version
    assert after._replace(version=before.version, body=before.body) == before

    def opened(cipher, record):
        return re.sub(r'sealed:[^"]*', lambda match: cipher.unseal(match[0]), record.body)

    assert opened(NEW, after) == opened(BOTH, before)
    assert stored(world, plain) == plain
    assert rekey(world) == 0


@pytest.mark.parametrize(
    "text",
    [
        "sealed:",
        f"{OLD_HEADER}:",
        f"{OLD_HEADER}:{'A' * 40}",
        f"{OLD_HEADER}:é\n",
        AesGcmCipher(["a stranger's key"]).seal("x"),
        f'"{OLD.seal("x")}',
        f'"{OLD.seal("x")}"',
    ],
    ids=range(7),
)
def test_text_that_looks_sealed_stays_as_it_is(world, text):
    payload = {text: text, "genuine": OLD.seal("x")}
    job = world.job(name=text.strip(), payload=payload)
    restart(world, BOTH)
    rekey(world)
    restart(world, NEW)
    world.run(MINUTE)
    assert job.read("name") == (text.strip(),)
    assert world.sent("payload") == [payload]


@pytest.mark.parametrize("then", ["fires", "stops"])
def test_a_worker_that_holds_an_older_copy_cannot_write_it_back(world, then):
    job = world.job()
    restart(world, BOTH)
    world.run(MINUTE - SECOND)
    assert world.worker._dispatcher.agenda.next_at_ms
    rekey(world)
    if then == "stops":
        world.worker.finish()
        restart(world, NEW)
    world.run(10 * SECOND)
    assert not under_the_old_key(world)
    assert job.runs("status") == [("succeeded",)]
    assert then == "stops" or world.sent("sent_at") == world.sent("scheduled_at")


def test_an_attempt_in_flight_is_recorded_once_and_under_the_new_key(world):
    job = world.job()
    restart(world, BOTH)

    def rekey_then_answer(request):
        assert rekey(world) > 0
        return reply()

    world.on_trigger = rekey_then_answer
    world.run(MINUTE + 30 * SECOND)
    assert job.outcomes() == ["succeeded"]
    assert not under_the_old_key(world)


def test_a_write_and_a_delete_that_come_first_are_kept(world):
    restart(world, BOTH)
    edited, deleted = (put(world, name, [OLD.seal("before")]) for name in "ab")

    def interfere():
        world.store.before_commit = lambda: None
        put(world, "a", [OLD.seal("after")], wake_at_ms=9)
        world.store.commit([Change(delete=[deleted.key])])

    world.store.before_commit = interfere
    rekeying._write(world.store, BOTH, Random(), list(rekeying._resealed([edited, deleted], BOTH)))
    assert NEW.unseal(*json.loads(stored(world, edited).body)) == "after"
    assert (stored(world, edited).wake_at_ms, stored(world, deleted)) == (9, None)


def test_a_secret_that_moves_behind_the_first_pass_is_found(world):
    put(world, "a", [])
    put(world, "b", [])
    secret = put(world, "c", [OLD.seal("moving")])

    def move(stage, rows):
        if (stage, rows) == ("Pass 1", 3):
            put(world, "a", json.loads(secret.body))
            put(world, "c", [])

    assert rekey(world, move) == 1
    assert not under_the_old_key(world)


def test_it_can_be_stopped_at_any_write_and_run_again(monkeypatch):
    monkeypatch.setattr(rekeying, "BATCH_RECORDS", 1)
    for stop_at in count():
        world = World(FlakyStore())
        jobs = [world.job() for _ in range(3)]
        restart(world, BOTH)
        writes = count()

        def stop(stop_at=stop_at, writes=writes):
            if next(writes) == stop_at:
                raise StoreUnavailable("killed")

        world.store.before_commit = stop
        try:
            rekey(world)
            break
        except StoreUnavailable:
            with pytest.raises(CannotStart, match="Wrong key"):
                restart(world, NEW)
        rotate(world)
        world.run(MINUTE)
        assert all(job.runs("status") == [("succeeded",)] for job in jobs)
    assert stop_at > 3


def test_a_worker_that_was_not_restarted_is_noticed_before_anything_changes(world, monkeypatch):
    job = world.job()
    manifest = world.store.get([MANIFEST_KEY])
    with monkeypatch.context() as patch, pytest.raises(Refusal, match="nothing was changed"):
        patch.setattr(world.clock, "wait", world.tick)
        rekey(world)
    assert world.store.get([MANIFEST_KEY]) == manifest
    world.run(MINUTE)
    assert job.runs("status") == [("succeeded",)]


def test_the_old_key_stays_needed_while_something_writes_with_it(world, monkeypatch):
    dump = world.store.dump
    monkeypatch.setattr(world.store, "dump", lambda: (put(world, "a", [OLD.seal("x")]), dump())[1])
    with pytest.raises(Refusal, match="still writes with another key"):
        rekey(world)
    with pytest.raises(CannotStart, match="Wrong key"):
        restart(world, NEW)


def test_a_key_that_comes_into_use_meanwhile_is_not_retired(world):
    newest = AesGcmCipher(["m" * 32, NEW_KEY, KEY])
    with pytest.raises(CannotStart, match="Wrong key"):
        rekey(world, lambda stage, rows: stage == "Pass 2" and restart(world, newest))
    with pytest.raises(CannotStart, match="Wrong key"):
        restart(world, BOTH)


def test_it_holds_one_batch_at_a_time(tmp_path):
    with closing(SqliteStore(tmp_path / "large.db")) as store:
        world = World(store)
        bodies = [json.dumps([OLD.seal("x" * size)]) for size in [1] * 1000 + [300_000] * 12]
        store.commit([Change(put=[Record(("t", f"{n:04}"), "v", b) for n, b in enumerate(bodies)])])
        commit, written = store.commit, []
        store.commit = lambda changes: written.append(changes) or commit(changes)
        assert rekey(world) == len(bodies)
    assert max(map(len, written)) == rekeying.BATCH_RECORDS
    assert max(sum(len(c.put[0].body) for c in batch) for batch in written) < 2 * BATCH_CHARACTERS
