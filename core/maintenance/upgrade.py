"""Upgrades a store from format 1, in place. No other module knows what that format was.

    1. Check the key, so that a wrong one changes nothing.
    2. Lock out the older release, whose processes may still be running.
    3. Mark the manifest as upgrading.
    4. Rewrite each record, with its index entries, unless it has changed since it was read.
    5. Erase the plain text that the rewriting has left in freed space, and clear the mark.

Each record says which format it is in, so nothing else is remembered. Any step can be repeated,
after a kill or by several processes at once.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, Protocol, runtime_checkable

import msgspec
from msgspec.structs import replace

from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.agents.agent_repository import AgentChanged
from agentcron.core.base.identifiers import new_nonce
from agentcron.core.base.instants import DAY_MS, MINUTE_MS, SECOND_MS
from agentcron.core.integrations.integration import DESCRIPTIONS, Description
from agentcron.core.jobs.events import JobSaved
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS, RUNS
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.settings import DEFAULTS
from agentcron.core.jobs.spec import seal_payload
from agentcron.core.listing.indexing import index_agent, index_job
from agentcron.core.listing.run_index import list_among_all
from agentcron.core.maintenance.batches import batches
from agentcron.core.policy import Policy
from agentcron.core.ports.cipher import Cipher
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import (
    Change,
    Key,
    Record,
    Store,
    StoreNeedsRepair,
    StoreUnavailable,
    Tally,
)
from agentcron.core.storage.deployment import (
    MANIFEST_KEY,
    MANIFESTS,
    Deployment,
    Manifest,
    check_complete,
    existing_manifest,
    open_salt,
    read_manifest,
    with_newest_key,
)
from agentcron.core.storage.sealing import seal_text
from agentcron.core.storage.table import FORMAT_VERSION
from agentcron.core.storage.transaction import Context, Transaction
from agentcron.core.targets.handler import HANDLER
from agentcron.core.targets.inbox import INBOX
from agentcron.core.targets.webhook import WEBHOOK

BATCH_RECORDS = 1000
TRIES_PER_BATCH = 10
"""Only an older release that is not locked out can use them up. The view gets what is left."""
REPORT_EVERY_MS = 2 * SECOND_MS
PATIENCE_MS = 5 * MINUTE_MS
"""For a store that fails, as it does while another process erases its freed space."""

_FORMAT_1 = re.compile(r'\{"format":1(?=[,}])')
_RETRIES_1 = {"retry_max_attempts": 5, "retry_base_sec": 30, "retry_max_backoff_sec": 3600}

_Fields = dict[str, Any]

log = logging.getLogger(__name__)


@runtime_checkable
class LocksOut(Protocol):
    """A store that can refuse the writes of an older release. It is no part of the public port."""

    def lock_out_older_releases(self) -> None: ...


@runtime_checkable
class Erases(Protocol):
    """A store that can rid its files of what has been overwritten or deleted."""

    def erase_freed_space(self) -> None: ...


def upgraded(store: Store, clock: Clock, cipher: Cipher, random: Random) -> Store:
    """Upgrade `store` if it needs that, and return the store to use from then on."""
    record = store.get([MANIFEST_KEY]).get(MANIFEST_KEY)
    if record is None:
        return store
    manifest = read_manifest(record)
    check_complete(manifest)
    open_salt(manifest, cipher)
    upgrade = _Upgrade(store, clock, cipher, random)
    if manifest.upgrading:
        manifest = upgrade.run()
    elif manifest.admits_older_writers:
        upgrade.catch_up()
    return upgrade.view if manifest.admits_older_writers else store


class _Upgrade:
    def __init__(self, store: Store, clock: Clock, cipher: Cipher, random: Random) -> None:
        self._store, self._clock, self._cipher, self._random = store, clock, cipher, random
        self.view = _UpgradingView(store, self)
        # No observer hears of it: to be upgraded is nothing that happened to a job.
        deployment = Deployment(self.view, "", None)
        self._context = Context(self.view, cipher, Policy(), deployment, random, {}, None)
        self._rewritten = 0
        self._progressed_at_ms = self._reported_at_ms = clock.monotonic_ms()

    def run(self) -> Manifest:
        log.warning("upgrading the store", extra={"fields": {"to_format": FORMAT_VERSION}})
        started_at_ms = self._clock.monotonic_ms()
        while True:
            try:
                manifest = self._take_each_step()
                break
            except StoreUnavailable as problem:
                waited_ms = self._clock.monotonic_ms() - self._progressed_at_ms
                if isinstance(problem, StoreNeedsRepair) or waited_ms > PATIENCE_MS:
                    raise
                log.warning("upgrade waiting", extra={"fields": {"cause": str(problem)}})
                self._clock.wait(SECOND_MS)
        duration_ms = self._clock.monotonic_ms() - started_at_ms
        fields = {"records": self._rewritten, "duration_ms": duration_ms}
        log.info("store upgraded", extra={"fields": fields})
        return manifest

    def catch_up(self) -> None:
        """Upgrade the jobs and agents that an older release has added, which no list shows."""
        after = None
        while page := self._store.scan(JOBS.partition(), after=after, limit=BATCH_RECORDS):
            if any(_FORMAT_1.match(record.body) for record in page):  # Every agent has a job.
                self._rewrite_all()
                return
            after = page[-1].key[1]

    def rewrite(self, records: Iterable[Record]) -> bool:
        """Upgrade those that are in format 1, and say whether there were any."""
        changes = self._changes(records)
        found_any = bool(changes)
        for _ in range(TRIES_PER_BATCH):
            if not changes:
                break
            applied = self._store.commit(list(changes.values()))
            self._rewritten += sum(applied)
            self._progressed_at_ms = self._clock.monotonic_ms()
            changed = [key for key, done in zip(changes, applied, strict=True) if not done]
            changes = self._changes(self._store.get(changed).values()) if changed else {}
        return found_any

    def _take_each_step(self) -> Manifest:
        store = self._store
        if isinstance(store, LocksOut):
            store.lock_out_older_releases()
        if self._mark(upgrading=True).upgrading:
            self._rewrite_all()
            self._rewrite_all()  # For any write that was already on its way at the lock-out.
        if isinstance(store, Erases) and read_manifest(existing_manifest(store)).upgrading:
            log.info("erasing freed space")
            store.erase_freed_space()
        return self._mark(upgrading=False)

    def _mark(self, *, upgrading: bool) -> Manifest:
        """Set or clear the mark, unless another process has finished the upgrade."""
        while True:
            record = existing_manifest(self._store)
            manifest = read_manifest(record)
            if not manifest.upgrading:
                return manifest
            # The manifest must ask for this process's key before anything is sealed with it.
            manifest = replace(
                with_newest_key(manifest, open_salt(manifest, self._cipher), self._cipher),
                upgrading=upgrading,
                admits_older_writers=not isinstance(self._store, LocksOut),
            )
            marked = MANIFESTS.encode(MANIFEST_KEY, new_nonce(self._random), manifest)
            if self._store.commit([Change({MANIFEST_KEY: record.version}, [marked])])[0]:
                return manifest

    def _rewrite_all(self) -> None:
        for batch in batches(self._records(), BATCH_RECORDS):
            self.rewrite(batch)

    def _records(self) -> Iterator[Record]:
        for count, row in enumerate(self._store.dump()):
            if (now_ms := self._clock.monotonic_ms()) >= self._reported_at_ms + REPORT_EVERY_MS:
                self._reported_at_ms = now_ms
                fields = {"rows_read": count, "records": self._rewritten}
                log.info("upgrade under way", extra={"fields": fields})
            if isinstance(row, Record) and _FORMAT_1.match(row.body):
                yield row

    def _changes(self, records: Iterable[Record]) -> dict[Key, Change]:
        changes = {}
        for record in records:
            if not _FORMAT_1.match(record.body):
                continue
            try:
                change = _change_for(Transaction(self._context, self._clock.now_ms()), record)
            except (msgspec.DecodeError, LookupError, TypeError, AttributeError) as error:
                # A damaged record is kept, and holds up no other. The error's text may quote it.
                fields = {"key": "/".join(record.key), "error": type(error).__name__}
                log.error("record not upgraded", extra={"fields": fields})
            else:
                changes[record.key] = change._replace(expect={record.key: record.version})
        return changes


class _UpgradingView:
    """A store whose records are upgraded as they are read.

    It stays in use over a user's own store, which cannot lock an older release out.
    """

    def __init__(self, store: Store, upgrade: _Upgrade) -> None:
        self._store = store
        self._upgrade = upgrade

    def get(self, keys: Collection[Key]) -> Mapping[Key, Record]:
        while True:
            found = self._store.get(keys)
            if not self._upgrade.rewrite(found.values()):
                return found

    def scan(
        self,
        partition: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int,
        reverse: bool = False,
    ) -> Sequence[Record]:
        while True:
            page = self._store.scan(
                partition, after=after, before=before, limit=limit, reverse=reverse
            )
            if not self._upgrade.rewrite(page):
                return page

    def claim(
        self, *, due_by_ms: int, until_ms: int, limit: int, skip_lanes: Collection[str] = ()
    ) -> Sequence[Record]:
        claimed = self._store.claim(
            due_by_ms=due_by_ms, until_ms=until_ms, limit=limit, skip_lanes=skip_lanes
        )
        # Rewriting a job sets its wake time afresh, so the next claim finds it.
        return [record for record in claimed if not self._upgrade.rewrite([record])]

    def commit(self, changes: Sequence[Change]) -> Sequence[bool]:
        return self._store.commit(changes)

    def upcoming(self, *, limit: int, skip_lanes: Collection[str] = ()) -> Sequence[Record]:
        return self._store.upcoming(limit=limit, skip_lanes=skip_lanes)

    def tallies(
        self, partition: str, *, after: str | None = None, before: str | None = None
    ) -> Mapping[Key, int]:
        return self._store.tallies(partition, after=after, before=before)

    def sweep(self, *, now_ms: int, limit: int) -> int:
        return self._store.sweep(now_ms=now_ms, limit=limit)

    def dump(self) -> Iterator[Record | Tally]:
        return self._store.dump()

    def close(self) -> None:
        self._store.close()


def _change_for(tx: Transaction, record: Record) -> Change:
    """The writes that replace one record of format 1."""
    table, _, scope = record.key[0].partition(":")
    name = record.key[1]
    body = _FORMAT_1.sub(f'{{"format":{FORMAT_VERSION}', record.body, count=1)
    match table:
        case "jobs":
            job = msgspec.convert(_job(tx, msgspec.json.decode(body)), Job)
            index_job(tx, JobSaved(job))
            for run in job.progress.runs:
                list_among_all(tx, job.id, run)
            tx.put(JOBS, name, job)
        case "runs":
            run = msgspec.convert(_run(tx, msgspec.json.decode(body)), Run)
            list_among_all(tx, scope, run)
            tx.put(RUNS, name, run, scope)
        case "agents":
            fields = msgspec.json.decode(body)
            _seal(tx, fields["configuration"], "charter")
            agent = msgspec.convert(fields, Agent)
            index_agent(tx, AgentChanged(agent, None))
            tx.put(AGENTS, name, agent)
        case "integration-descriptions":
            fields = msgspec.json.decode(body)
            for operation in fields["operations"]:
                operation["format"] = FORMAT_VERSION
            tx.put(DESCRIPTIONS, name, msgspec.convert(fields, Description))
        case "shelves":
            return Change(delete=[record.key])
        case _:
            return Change(put=[record._replace(version=new_nonce(tx.random), body=body)])
    change = tx.change()
    assert change
    return change


def _job(tx: Transaction, job: _Fields) -> _Fields:
    spec = _take(job, "name", "schedule", "settings", "options")
    spec["payload"] = seal_payload(tx, job.pop("payload_json", "{}"), None)
    target = _take(job, "endpoint", "verification", "secrets")
    is_handler = target.get("endpoint", {}).get("origin", "").startswith("handler://")
    target["kind"] = INBOX if job.pop("inbox", False) else HANDLER if is_handler else WEBHOOK
    _verification(target.get("verification"))
    progress = _take(job, "next_run_at_ms", "last_occurrence_ms", "backlogged", "run_count")
    progress |= _take(job, "edit_count", "steering", "budget_spent_at_ms")
    progress["runs"] = [_run(tx, run) for run in job.pop("runs", ())]
    if owner := job.get("owner"):
        progress |= _take(owner, "lane", "armed_at_ms")
        _give_new_defaults(spec["settings"])
        if (requested_at_ms := owner.pop("initial_requested_at_ms", None)) is not None:
            can_go = "endpoint" in target or target["kind"] == INBOX
            owner["initial_due_at_ms"] = requested_at_ms + (0 if can_go else DAY_MS)
    if named := job.get("named"):
        _seal(tx, named, "instruction")
        job |= _take(named, "watch")
    access = _take(job, "tokens", "setup_token_digest", "claim_by_ms", "exempt_from_limits")
    failures = {
        "in_a_row": job.pop("consecutive_failures", 0),
        "since_ms": job.pop("failing_since_ms", None),
        "last_cause": job.pop("last_failure", None),
    }
    job.pop("shelved", None)
    job.update(spec=spec, target=target, access=access, progress=progress, failures=failures)
    return job


def _give_new_defaults(settings: _Fields) -> None:
    """For an agent's job. It has no say in its catch-up window, and may have chosen its retries."""
    settings["catchup_window_sec"] = DEFAULTS.catchup_window_sec
    if _RETRIES_1.items() <= settings.items():
        settings |= {name: getattr(DEFAULTS, name) for name in (*_RETRIES_1, "retry_away_sec")}


def _verification(verification: _Fields | None) -> None:
    if verification is None:
        return
    at_ms, token = verification.pop("send_at_ms", None), verification.pop("send_token", None)
    if token:  # While a challenge was under way, `send_at_ms` was its deadline.
        due_at_ms = verification["requested_at_ms"]
        verification["request"] = {"due_at_ms": due_at_ms, "token": token, "overdue_at_ms": at_ms}
    elif at_ms is not None:
        verification["request"] = {"due_at_ms": at_ms}
    _verification(verification.get("superseded"))


def _run(tx: Transaction, run: _Fields) -> _Fields:
    run["format"] = FORMAT_VERSION
    attempts = run.get("attempts", ())
    for attempt in attempts:
        _seal(tx, attempt, "response_excerpt")
    if check := run.get("check"):
        check["due_at_ms"] = run["scheduled_at_ms"]
        if attempts and "result" not in check:  # Its times were on a placeholder attempt.
            check["due_at_ms"] = attempts[-1]["due_at_ms"]
            check |= _take(attempts[-1], "overdue_at_ms")
    return run


def _seal(tx: Transaction, fields: _Fields, name: str) -> None:
    fields[name] = seal_text(tx, fields.get(name) or "")


def _take(fields: _Fields, *names: str) -> _Fields:
    """Remove and return those that are there. One at its default was left out."""
    return {name: fields.pop(name) for name in names if name in fields}
