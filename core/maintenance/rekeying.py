"""Sealing everything again under the newest key, beside a running service.

It knows no table: a secret is any string in a body that one of the keys opens. Each record is
written under a new version, so whoever holds an older copy meets a conflict and reads it again.
Nothing is remembered between runs, as what is done can be told from what is not. The manifest
asks for the older keys until the very last write.
"""

import re
from collections.abc import Iterable, Iterator
from random import Random

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import new_nonce
from agentcron.core.maintenance.batches import Progress, batches
from agentcron.core.maintenance.upgrade import upgraded
from agentcron.core.ports.cipher import SEALED_PREFIX, CannotUnseal, Cipher, Sealed
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Change, Record, Store
from agentcron.core.stats.heartbeat import HEARTBEAT_KEY, HEARTBEAT_WATCH_MS, HEARTBEATS
from agentcron.core.storage.deployment import (
    MANIFEST_KEY,
    MANIFESTS,
    existing_manifest,
    open_deployment,
    open_salt,
    read_manifest,
)

BATCH_RECORDS = 200
"""Few enough that a worker hardly waits for its turn to write."""
TRIES_PER_PASS = 10
MAX_PASSES = 6

# A whole JSON string. A quote inside a string, as in a payload, comes after a backslash.
_LOOKS_SEALED = re.compile(rf'"(?<!\\")({SEALED_PREFIX}[^"\\]*)"')
_RESTART = (
    "Restart every `agentcron serve`, `api` and `worker`, and every program that embeds the "
    "engine, with the new key first. Then run this again, and keep the old key until it succeeds."
)


def rekey(store: Store, cipher: Cipher, clock: Clock, random: Random, progress: Progress) -> int:
    """Seal everything under the newest key, and return how many records that rewrote."""
    open_salt(read_manifest(existing_manifest(store)), cipher)
    store = upgraded(store, clock, cipher, random)
    _check_workers_have_the_newest_key(store, cipher, clock)
    rewritten = 0
    for number in range(1, MAX_PASSES + 1):
        open_deployment(store, cipher, random, None)
        manifest = existing_manifest(store)
        is_clean = True
        records = _records(store, f"Pass {number}", progress)
        for batch in batches(_resealed(records, cipher), BATCH_RECORDS):
            is_clean = False
            rewritten += _write(store, cipher, random, batch)
        # One pass is no proof: a value may have moved to a record that it had already read.
        if is_clean and number > 1 and _retire_older_keys(store, cipher, random, manifest):
            return rewritten
    raise Refusal("old_key_in_use", f"Something still writes with another key. {_RESTART}")


def _check_workers_have_the_newest_key(store: Store, cipher: Cipher, clock: Clock) -> None:
    """Refuse if a running worker seals with another key.

    By whether such a worker beats, not by its age: it may have just been stopped.
    """

    def beats_with_another_key() -> set[tuple[str, int]]:
        record = store.get([HEARTBEAT_KEY]).get(HEARTBEAT_KEY)
        samples = HEARTBEATS.decode(record).key_samples if record else {}
        return {
            (worker, at_ms)
            for worker, (at_ms, sample) in samples.items()
            if not cipher.is_current(sample)
        }

    if earlier := beats_with_another_key():
        clock.wait(HEARTBEAT_WATCH_MS)
        if beats_with_another_key() - earlier:
            raise Refusal(
                "old_key_in_use",
                f"A running worker has another key first, so nothing was changed. {_RESTART}",
            )


def _records(store: Store, stage: str, progress: Progress) -> Iterator[Record]:
    for count, row in enumerate(store.dump(), start=1):
        progress(stage, count)
        if isinstance(row, Record) and row.key != MANIFEST_KEY:
            yield row


def _resealed(records: Iterable[Record], cipher: Cipher) -> Iterator[Record]:
    """The records that an older key sealed part of, resealed and otherwise as they were."""

    def reseal(match: re.Match[str]) -> str:
        if cipher.is_current(sealed := Sealed(match[1])):
            return match[0]
        try:
            return f'"{cipher.seal(cipher.unseal(sealed))}"'
        except CannotUnseal:
            return match[0]  # Somebody's text, since the keys open all that the manifest lists.

    for record in records:
        if (body := _LOOKS_SEALED.sub(reseal, record.body)) != record.body:
            yield record._replace(body=body)


def _write(store: Store, cipher: Cipher, random: Random, records: list[Record]) -> int:
    """Write the resealed records, and count them.

    A record that has changed meanwhile is read again. A very busy one waits for a later pass.
    """
    written = 0
    for _ in range(TRIES_PER_PASS):
        applied = store.commit(
            [
                Change({record.key: record.version}, [record._replace(version=new_nonce(random))])
                for record in records
            ]
        )
        written += sum(applied)
        changed = [record.key for record, ok in zip(records, applied, strict=True) if not ok]
        records = list(_resealed(store.get(changed).values(), cipher)) if changed else []
        if not records:
            break
    return written


def _retire_older_keys(store: Store, cipher: Cipher, random: Random, record: Record) -> bool:
    """Drop the older keys from the manifest, and say whether that worked.

    Fails if the manifest has changed: a process may have started with yet another key.
    """
    manifest = read_manifest(record)
    open_salt(manifest, cipher)
    manifest.salts = list(filter(cipher.is_current, manifest.salts))
    retired = MANIFESTS.encode(MANIFEST_KEY, new_nonce(random), manifest)
    change = Change({MANIFEST_KEY: record.version}, [retired])
    return bool(manifest.salts) and store.commit([change])[0]
