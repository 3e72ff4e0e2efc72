"""Every check in turn. One that fails skips only those that depend on it."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from random import SystemRandom

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.durability import HOW_TO_ACCEPT
from agentcron.adapters.storage.inspection import Inspection, inspect_store, open_as_found
from agentcron.adapters.storage.memory import MemoryStore
from agentcron.core.alerts.outbox import oldest_alerts
from agentcron.core.assembly import EXTENSIONS
from agentcron.core.base.instants import format_instant
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store
from agentcron.core.storage.deployment import (
    MANIFEST_KEY,
    Deployment,
    Manifest,
    check_complete,
    read_manifest,
)
from agentcron.core.storage.transaction import Context, Transaction
from agentcron.entrypoints.config.settings import Settings
from agentcron.entrypoints.config.variables import given_variables
from agentcron.entrypoints.doctor.configuration import check_key, check_settings
from agentcron.entrypoints.doctor.jobs import check_jobs
from agentcron.entrypoints.doctor.report import Report
from agentcron.entrypoints.doctor.timekeeping import check_clock, check_heartbeat, check_zones

_NEEDS_THE_STORE = "It needs the store."
_NEEDS_THE_UPGRADE = "It needs the store to be upgraded."


def examine(environment: Mapping[str, str], clock: Clock) -> Report:
    report, given = Report(), given_variables(environment)
    settings = check_settings(report, environment)
    inspection = manifest = context = None
    workers_ahead_ms: list[int] = []
    with ExitStack() as opened:
        with report.checking("store"):
            inspection = inspect_store(settings.store_url, clock)
            # An empty stand-in for one that opening would set up.
            store = open_as_found(settings.store_url) if inspection.is_set_up else MemoryStore()
            manifest = _check_store(report, inspection, opened.enter_context(closing(store)))
            if not (manifest and manifest.upgrading):
                context = _without_secrets(store, settings)
        unread = _NEEDS_THE_UPGRADE if manifest and manifest.upgrading else _NEEDS_THE_STORE
        _check_durability(report, inspection, settings)
        if "AGENTCRON_SECRET_KEY" in given and not settings.secret_keys:
            report.add("key", "skipped", "It needs a usable AGENTCRON_SECRET_KEY.")
        else:
            with report.checking("key"):
                check_key(report, settings, manifest)
        if readable := context:
            with report.checking("heartbeat"):
                workers_ahead_ms = check_heartbeat(
                    report, clock, lambda: Transaction(readable, clock.now_ms())
                )
        report.otherwise("heartbeat", "skipped", unread)
        check_clock(report, inspection.clock_ahead_ms if inspection else None, workers_ahead_ms)
        with report.checking("zones"):
            check_zones(report, clock.now_ms())
        if not settings.alert_url:
            report.add("alerts", "skipped", "They need AGENTCRON_ALERT_URL and its secret.")
        elif context:
            with report.checking("alerts"):
                _check_alerts(report, Transaction(context, clock.now_ms()))
        report.otherwise("alerts", "skipped", unread)
        if context:
            with report.checking("jobs"):
                check_jobs(report, Transaction(context, clock.now_ms()))
        report.otherwise("jobs", "skipped", unread)
    return report


def _check_store(report: Report, inspection: Inspection, store: Store) -> Manifest | None:
    record = store.get([MANIFEST_KEY]).get(MANIFEST_KEY)
    if record is None:
        report.add(
            "store",
            "warning",
            f"{inspection.kind} holds no data yet, and the first start will set it up. If you "
            "expected data, set AGENTCRON_STORE as the service has it.",
        )
        return None
    manifest = read_manifest(record)
    check_complete(manifest)
    if manifest.upgrading:
        report.add(
            "store",
            "warning",
            f"{inspection.kind} holds data in an older format. Take a backup, and start "
            "`agentcron serve`, `api` or `worker`, which upgrades it or finishes doing so.",
        )
    report.otherwise("store", "ok", f"{inspection.kind} answers, and this release can read it.")
    return manifest


def _without_secrets(store: Store, settings: Settings) -> Context:
    """A way to read the store with no key.

    An engine would write to the store, and a wrong key would stop it.
    """
    cipher, deployment = AesGcmCipher(["opens nothing"]), Deployment(store, "", None)
    return Context(store, cipher, settings.policy(), deployment, SystemRandom(), {}, EXTENSIONS)


def _check_durability(report: Report, inspection: Inspection | None, settings: Settings) -> None:
    if inspection is None:
        report.add("durability", "skipped", _NEEDS_THE_STORE)
        return
    for risk in inspection.durability.unsafe:
        if settings.allow_unsafe_store:
            report.add("durability", "warning", risk)
        else:
            report.add(
                "durability", "failure", f"{risk} Until then, nothing starts. {HOW_TO_ACCEPT}"
            )
    for risk in inspection.durability.doubts:
        report.add("durability", "warning", risk)
    report.otherwise("durability", "ok", "No risk of losing a write was found.")


def _check_alerts(report: Report, tx: Transaction) -> None:
    for alert in oldest_alerts(tx):
        if alert.is_stuck(tx.now_ms):
            report.add(
                "alerts",
                "warning",
                f"A {alert.event} alert has waited since {format_instant(alert.raised_at_ms)} "
                f"({alert.last_failure or 'not tried yet'}). Check that AGENTCRON_ALERT_URL "
                "answers, and that the service is running with it set.",
            )
    report.otherwise("alerts", "ok", "They are on, and none is stuck.")
