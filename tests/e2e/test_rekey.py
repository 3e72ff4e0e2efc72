import json
import subprocess
from contextlib import closing
from itertools import count

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.urls import open_store
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.ports.store import Change, Record
from tests.e2e.test_transfer import AGENTCRON
from tests.support.service import SECRET_KEY, clean_environment, eventually

pytestmark = pytest.mark.integration

NEW_KEY = "the key that takes the place of the first"
BOTH_KEYS = f"{NEW_KEY},{SECRET_KEY}"
OLD, NEW = AesGcmCipher([SECRET_KEY]), AesGcmCipher([NEW_KEY])
FILLERS = 10_000


def start_rekey(store_url):
    settings = {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": BOTH_KEYS}
    return subprocess.Popen(
        [*AGENTCRON, "admin", "rekey"],
        env=clean_environment() | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def rekey(store_url):
    with start_rekey(store_url) as process:
        return process.stdout.read(), process.wait()


def test_the_key_changes_beside_a_live_service_and_across_a_kill(start, store_url, receiver):
    service = start()
    job = service.register(receiver.url, {"interval_sec": 600})
    output, status = rekey(store_url)
    assert status == 1 and "A running worker has another key first" in output
    assert service.stop() == 0

    with closing(open_store(store_url)) as store:
        fillers = [
            Record((f"later-table:{n % 7}", f"{n:05}"), "v", json.dumps([OLD.seal(f"{n:05}")]))
            for n in range(FILLERS)
        ]
        store.commit([Change(put=fillers)])
        receiver.may_answer.clear()
        job.service = start(settings={"SECRET_KEY": BOTH_KEYS}, clock_offset_ms=10 * MINUTE_MS)
        assert receiver.next_trigger().is_signed_with(job.secret)

        with start_rekey(store_url) as killed:
            eventually(lambda: store.get([fillers[0].key])[fillers[0].key].version != "v")
            killed.kill()
        receiver.may_answer.set()
        edits = ({"max_runs": number} for number in count(10))
        with start_rekey(store_url) as resumed:
            while resumed.poll() is None:
                job.service.call("PATCH", f"/v1/jobs/{job.id}", next(edits), token=job.token)
            assert resumed.returncode == 0
            assert "Only the first key is needed now" in resumed.stdout.read()
        assert job.service.stop() == 0

        old_header = OLD.seal("").rpartition(":")[0]
        records = [row for row in store.dump() if isinstance(row, Record)]
        assert [record.key for record in records if old_header in record.body] == []
        kept = store.get([filler.key for filler in fillers])
        assert [NEW.unseal(*json.loads(kept[filler.key].body)) for filler in fillers] == [
            filler.key[1] for filler in fillers
        ]

    job.service = start(settings={"SECRET_KEY": NEW_KEY}, clock_offset_ms=20 * MINUTE_MS)
    trigger = receiver.next_trigger()
    assert trigger.is_signed_with(job.secret) and trigger.body["run_number"] == 2
    assert job.get()["status"] == "active"
