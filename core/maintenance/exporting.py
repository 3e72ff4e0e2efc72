"""Exporting a store, to which it writes nothing.

No store offers a snapshot of everything, so the service must be stopped. A worker gives itself
away by its heartbeat. Any other writer is found by reading everything twice: versions never
repeat, so two equal readings show the store as it was at one moment.
"""

from collections.abc import Callable, Iterator

from agentcron.core.base.errors import Refusal
from agentcron.core.maintenance.batches import Progress
from agentcron.core.maintenance.export_format import (
    EXPORT_FORMAT,
    MAX_LINE_BYTES,
    Checksum,
    Header,
    encode_row,
)
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store
from agentcron.core.stats.heartbeat import HEARTBEAT_WATCH_MS, HEARTBEATS
from agentcron.core.storage.deployment import MANIFEST_KEY, existing_manifest

_LOOK_EVERY_MS = 250
_STOP_THE_SERVICE = "Stop every `agentcron serve`, `api` and `worker` on it, and export again."


def export_store(
    store: Store,
    clock: Clock,
    write: Callable[[bytes], object],
    progress: Progress,
    key_file: str | None = None,
) -> int:
    """Write the export, and count its rows. One that fails has no trailer, and cannot be used."""
    header = _header(store, key_file)
    _check_no_worker_runs(store, clock)
    write(header.encode())
    written = Checksum(header)
    for line in _lines(store):
        write(line)
        written.add(line)
        progress("Exporting", written.rows)

    reread = Checksum(_header(store, key_file))
    for line in _lines(store):
        reread.add(line)
        progress("Checking", reread.rows)
    if reread.trailer() != written.trailer():
        raise Refusal("store_in_use", f"The store changed during the export. {_STOP_THE_SERVICE}")
    write(written.trailer().encode())
    return written.rows


def _header(store: Store, key_file: str | None) -> Header:
    record = existing_manifest(store)
    return Header(EXPORT_FORMAT, record.version, record.body, key_file)


def _check_no_worker_runs(store: Store, clock: Clock) -> None:
    """Refuse if a worker is using the store.

    By whether it beats, not by its age: it may have just stopped, or have another time.
    """
    first = store.scan(HEARTBEATS.partition(), limit=1)
    if not first:
        return
    for _ in range(HEARTBEAT_WATCH_MS // _LOOK_EVERY_MS):
        clock.wait(_LOOK_EVERY_MS)
        if store.scan(HEARTBEATS.partition(), limit=1) != first:
            raise Refusal("store_in_use", f"A worker is using the store. {_STOP_THE_SERVICE}")


def _lines(store: Store) -> Iterator[bytes]:
    for row in store.dump():
        if row.key == MANIFEST_KEY:
            continue
        line = encode_row(row)
        if len(line) >= MAX_LINE_BYTES:
            raise Refusal(
                "row_too_large",
                f"The row {row.key} is over the limit of {MAX_LINE_BYTES // 2**20} MiB.",
            )
        yield line
