"""The one record that every worker writes, about once a second, to show that its loop turns."""

from collections.abc import Sequence

import msgspec

from agentcron.core.base.instants import DAY_MS, HOUR_MS, SECOND_MS
from agentcron.core.ports.cipher import Sealed
from agentcron.core.stats.setbacks import Setback, after_beat
from agentcron.core.storage.table import Part, Stored, Table
from agentcron.core.storage.transaction import Transaction

MAX_PAUSES = 500
MAX_OUTAGES = 20
BACKLOG_LIFETIME_MS = 5000
HEARTBEAT_WATCH_MS = 3000
"""Three beats: long enough to tell whether a worker is running."""


class HostPause(Part):
    started_at_ms: int
    ended_at_ms: int


class Outage(Part):
    """A time in which no worker beat."""

    started_at_ms: int
    ended_at_ms: int


class LastSend(Part):
    at_ms: int
    delay_ms: int


class Heartbeat(Stored):
    at_ms: int
    gaps: list[tuple[int, int]] = msgspec.field(default_factory=list)
    """When a gap between beats ended, and its length; each is longer than all that follow it."""
    pauses: list[HostPause] = msgspec.field(default_factory=list)
    """Those of the last day, and the latest whatever its age."""
    last_send: LastSend | None = None
    backlogs: dict[str, tuple[int, int]] = msgspec.field(default_factory=dict)
    """By worker: when it last said so, and how many due plans it held. Omits those with none."""
    key_samples: dict[str, tuple[int, Sealed]] = msgspec.field(default_factory=dict)
    """By worker: when it last beat, and an empty text that it sealed, which shows its key."""
    setback: Setback | None = None
    outages: list[Outage] = msgspec.field(default_factory=list)
    """The latest few, oldest first."""
    commands_at_ms: int | None = None
    """When a worker that runs commands last beat: 0 for never, and None until any beat says."""

    def live_backlogs(self, now_ms: int) -> dict[str, tuple[int, int]]:
        return {
            worker: (at_ms, size)
            for worker, (at_ms, size) in self.backlogs.items()
            if size and abs(now_ms - at_ms) < BACKLOG_LIFETIME_MS
        }

    def longest_gap_ms(self, since_ms: int) -> int | None:
        return max((gap_ms for at_ms, gap_ms in self.gaps if at_ms >= since_ms), default=None)

    def outages_since(self, since_ms: int) -> list[Outage]:
        return [outage for outage in self.outages if outage.ended_at_ms >= since_ms]

    def pauses_since(self, since_ms: int) -> list[HostPause]:
        return [pause for pause in self.pauses if pause.ended_at_ms >= since_ms]


HEARTBEATS = Table("heartbeat", Heartbeat)
_NAME = "workers"
HEARTBEAT_KEY = HEARTBEATS.key(_NAME)


def last_heartbeat(tx: Transaction) -> Heartbeat | None:
    try:
        return tx.get(HEARTBEATS, _NAME)
    except msgspec.DecodeError:
        return None  # The next beat replaces it.


def beat(
    tx: Transaction,
    pauses: Sequence[HostPause],
    last_send: LastSend | None,
    worker_id: str,
    backlog: int,
    *,
    was_away: bool = False,
    runs_commands: bool = False,
) -> Heartbeat:
    """`was_away` says that the worker has just started, or has just got its store back."""
    heartbeat = last_heartbeat(tx) or Heartbeat(at_ms=tx.now_ms)
    heartbeat.setback = after_beat(heartbeat.setback, heartbeat.at_ms, tx.now_ms)
    gap_ms = max(0, tx.now_ms - heartbeat.at_ms)
    if gap_ms > tx.policy.stale_after_sec * SECOND_MS and (
        was_away or overlaps_pause(pauses, heartbeat.at_ms, tx.now_ms)
    ):
        heartbeat.outages = [*heartbeat.outages, Outage(heartbeat.at_ms, tx.now_ms)][-MAX_OUTAGES:]
    longer = [gap for gap in heartbeat.gaps if gap[0] >= tx.now_ms - HOUR_MS and gap[1] > gap_ms]
    heartbeat.at_ms, heartbeat.gaps = tx.now_ms, [*longer, (tx.now_ms, gap_ms)]
    for pause in pauses:
        # Workers on one host all see the same pause.
        if not overlaps_pause(heartbeat.pauses, pause.started_at_ms, pause.ended_at_ms):
            heartbeat.pauses.append(pause)
    recent = heartbeat.pauses_since(tx.now_ms - DAY_MS)
    heartbeat.pauses = recent[-MAX_PAUSES:] or heartbeat.pauses[-1:]
    heartbeat.commands_at_ms = tx.now_ms if runs_commands else heartbeat.commands_at_ms or 0
    heartbeat.last_send = last_send or heartbeat.last_send
    heartbeat.backlogs[worker_id] = tx.now_ms, backlog
    heartbeat.backlogs = heartbeat.live_backlogs(tx.now_ms)
    heartbeat.key_samples = {
        worker: sample
        for worker, sample in heartbeat.key_samples.items()
        if abs(tx.now_ms - sample[0]) < BACKLOG_LIFETIME_MS
    } | {worker_id: (tx.now_ms, tx.cipher.seal(""))}
    tx.put(HEARTBEATS, _NAME, heartbeat)
    return heartbeat


def note_rewound(tx: Transaction, ahead_ms: int) -> None:
    """Note that every job has been rewound, unless that clock has been heard from again since."""
    heartbeat = last_heartbeat(tx)
    setback = heartbeat.setback if heartbeat else None
    if heartbeat and setback and setback.is_owed and setback.ahead_ms == ahead_ms:
        setback.is_owed, setback.rewinds = False, setback.rewinds + 1
        tx.put(HEARTBEATS, _NAME, heartbeat)


def overlaps_pause(pauses: Sequence[HostPause], from_ms: int, until_ms: int) -> bool:
    return any(pause.started_at_ms < until_ms and from_ms < pause.ended_at_ms for pause in pauses)
