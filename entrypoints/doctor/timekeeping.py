"""Checks of the heartbeat, the clocks and the zone data."""

from collections.abc import Callable

import tzdata  # type: ignore[import-untyped]

from agentcron.core.base.instants import SECOND_MS, format_instant, to_datetime
from agentcron.core.ports.clock import Clock
from agentcron.core.schedules.zones import canonical_zone, load_zone
from agentcron.core.stats.health import scheduler_state
from agentcron.core.stats.heartbeat import HEARTBEAT_WATCH_MS, last_heartbeat
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.receiving import TOLERANCE_SEC
from agentcron.entrypoints.doctor.report import Level, Report

NOTABLE_SKEW_MS = 2000
_LOOK_EVERY_MS = 50
_START_ONE = "Start `agentcron serve` or `agentcron worker` with these settings"
_SYNCHRONIZE = "Turn on time synchronization on both machines, as with `timedatectl set-ntp true`."
_UPGRADE_ZONES = "Run `pip install --upgrade --force-reinstall tzdata`, and restart the service."


def check_heartbeat(report: Report, clock: Clock, begin: Callable[[], Transaction]) -> list[int]:
    """Returns how far ahead of this machine's clock each beat that it saw written was."""
    heartbeat = last_heartbeat(tx := begin())
    if heartbeat is None:
        report.add("heartbeat", "warning", f"No worker has run on this store yet. {_START_ONE}.")
        return []
    # Only a beat that is seen to arrive tells a slow clock from a dead worker.
    aheads_ms = []
    until_ms = clock.monotonic_ms() + HEARTBEAT_WATCH_MS
    while clock.monotonic_ms() < until_ms:
        clock.wait(_LOOK_EVERY_MS)
        latest = last_heartbeat(tx := begin()) or heartbeat
        if latest.at_ms != heartbeat.at_ms:
            aheads_ms.append(latest.at_ms - tx.now_ms)
        heartbeat = latest
    if aheads_ms:
        report.add("heartbeat", "ok", "A worker is running.")
        return aheads_ms
    last_at = format_instant(heartbeat.at_ms)
    report.add(
        "heartbeat",
        "failure" if scheduler_state(tx, heartbeat) == "stale" else "warning",
        f"No worker has written a heartbeat since {last_at}, so nothing is being sent. "
        f"{_START_ONE}, or read the log of the one that is running.",
    )
    if heartbeat.at_ms - tx.now_ms > NOTABLE_SKEW_MS:
        return [heartbeat.at_ms - tx.now_ms]
    return []


def check_clock(report: Report, server_ahead_ms: int | None, workers_ahead_ms: list[int]) -> None:
    compared = []
    if server_ahead_ms is not None:
        compared.append("the store server's")
        # Nothing is timed by the server's clock, and it may be the one that is wrong.
        _judge_skew(report, "The store server's", server_ahead_ms, "warning")
    if workers_ahead_ms:
        compared.append("the workers'")
        worst_ms = max(workers_ahead_ms, key=abs)
        breaks_signatures = abs(worst_ms) > TOLERANCE_SEC * SECOND_MS
        _judge_skew(report, "A worker's", worst_ms, "failure" if breaks_signatures else "warning")
    if compared:
        report.otherwise("clock", "ok", f"This machine's agrees with {' and '.join(compared)}.")
    else:
        report.add(
            "clock", "skipped", "There is no store server or running worker to compare with."
        )


def check_zones(report: Report, now_ms: int) -> None:
    try:
        load_zone(canonical_zone("America/New_York", "timezone"))
    except (OSError, ValueError):
        report.add("zones", "failure", f"The zone data cannot be read. {_UPGRADE_ZONES}")
        return
    release = tzdata.IANA_VERSION
    # Every year has had a release, though not always in its first months.
    if int(release[:4]) < to_datetime(now_ms).year - 1:
        message = f"The zone data is release {release}, and rules have changed since."
        report.add("zones", "warning", f"{message} {_UPGRADE_ZONES}")
    else:
        report.add("zones", "ok", f"The zone data is release {release}.")


def _judge_skew(report: Report, whose: str, ahead_ms: int, level: Level) -> None:
    if abs(ahead_ms) > NOTABLE_SKEW_MS:
        gap = f"{abs(ahead_ms) / SECOND_MS:,.0f} s {'ahead of' if ahead_ms > 0 else 'behind'}"
        report.add("clock", level, f"{whose} clock is {gap} this machine's. {_SYNCHRONIZE}")
