import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.core.assembly import open_engine
from agentcron.core.base.errors import CannotStart
from agentcron.core.policy import Policy
from agentcron.core.ports.store import Change
from agentcron.core.storage.deployment import MANIFEST_KEY
from tests.support.world import KEY, PUBLIC_URL

NEW_KEY = "n" * 32


def reopen(world, *keys, public_url=None):
    return open_engine(world.store, world.clock, AesGcmCipher(keys), Policy(), public_url)


def test_every_key_that_was_used_is_needed(world):
    rotated = reopen(world, NEW_KEY, KEY)
    assert rotated.deployment.fingerprint("x") == world.engine.deployment.fingerprint("x")
    for keys in ([NEW_KEY], [KEY], ["w" * 32]):
        with pytest.raises(CannotStart, match="Wrong key"):
            reopen(world, *keys)


def test_a_newer_format_stops_the_start(world):
    record = world.store.get([MANIFEST_KEY])[MANIFEST_KEY]
    world.store.commit([Change(put=[record._replace(body='{"format": 3}')])])
    with pytest.raises(CannotStart, match="format 3"):
        reopen(world, KEY)


def test_workers_follow_the_public_url_that_the_api_stored(world):
    worker = reopen(world, KEY)
    assert worker.deployment.link("/x") == f"{PUBLIC_URL}/x"
    reopen(world, KEY, public_url="https://moved.example")
    assert worker.deployment.link("/x") == "https://moved.example/x"
