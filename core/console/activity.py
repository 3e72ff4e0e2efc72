"""The runs of all the jobs that a visitor reaches, as one list."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.base.identifiers import is_id
from agentcron.core.console.overview import sample_schedules, whose_jobs
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.listing import indexing, run_index
from agentcron.core.listing.index import browse
from agentcron.core.listing.paging import Found, Position, page_of
from agentcron.core.listing.run_index import JobRun, Outcome, outcome_of
from agentcron.core.listing.words import destination_of
from agentcron.core.management import owning, resending, run_log
from agentcron.core.management.requested_runs import RESENDABLE
from agentcron.core.ports.store import Store
from agentcron.core.storage.transaction import Transaction

PAGE_SIZE = 25
MOST_READ = 2000
MOST_COUNTED = 500
MOST_RESENT = 500
MOST_LOGS_MERGED = 100
WORTH_SEEING: tuple[Outcome, ...] = ("pending", "succeeded", *RESENDABLE, "cancelled")

_BATCH_SIZE = 64
_LOG_PAGE_SIZE = 16

_Candidates = Iterator[tuple[str, JobRun | None]]


class RunFilter(NamedTuple):
    outcomes: Sequence[Outcome] = WORTH_SEEING
    since_ms: int | None = None
    until_ms: int | None = None
    label: tuple[str, str] | None = None
    target: str = ""
    """A declared target's name, or a webhook's host, in lower case."""
    job_id: str = ""

    def admits(self, job: Job) -> bool:
        has_target = not self.target or (not job.owner and destination_of(job) == self.target)
        return has_target and owning.has_labels(job, [self.label] if self.label else [])


class Counts(NamedTuple):
    by_outcome: Counter[Outcome]
    is_whole: bool


class Activity:
    """What one visitor sees under one filter. Its cost is bounded, however large the store."""

    def __init__(self, tx: Transaction, store: Store, visitor: Visitor, wanted: RunFilter) -> None:
        self._tx, self._visitor, self._wanted = tx, visitor, wanted
        self._reached: dict[str, bool] = {}
        self._indexed_under: str | None = None
        self._logged: list[Job] = []
        self.has_every_job = True
        self._choose_sources()
        is_needed = self._indexed_under == indexing.EVERYWHERE and "pending" in wanted.outcomes
        self._just_sent = run_index.just_sent(store) if is_needed else []

    def page(self, position: Position) -> Found[JobRun]:
        """The runs that match, newest first."""
        return page_of(self._candidates(position), position, PAGE_SIZE, MOST_READ)

    def counts(self) -> Counts:
        found = page_of(self._candidates(Position()), Position(), MOST_COUNTED, MOST_READ)
        by_outcome = Counter(outcome_of(run) for _, run in found.items)
        return Counts(by_outcome, found.next_cursor is None)

    def resendable(self) -> Found[JobRun]:
        """Those that the visitor could send again. A miss that was meant must be asked for."""
        outcomes = [outcome for outcome in self._wanted.outcomes if outcome in RESENDABLE]

        def qualifies(pair: JobRun) -> bool:
            is_wanted = outcomes == ["missed"] or resending.is_lost(*pair)
            may_change = self._reaches(pair[0], to_change=True)
            return is_wanted and may_change and resending.may_resend(self._tx, *pair)

        candidates = (
            (run_id, pair if pair and qualifies(pair) else None)
            for run_id, pair in (self._candidates(Position(), outcomes) if outcomes else ())
        )
        return page_of(candidates, Position(), MOST_RESENT, MOST_READ)

    def _choose_sources(self) -> None:
        """A few jobs are read from their own logs, and many from the index of runs."""
        tx, visitor, wanted = self._tx, self._visitor, self._wanted
        if job_id := wanted.job_id or visitor.job_id:
            self._logged = [visitor.job(tx, job_id)[0]]
        elif (job_ids := self._few_job_ids()) is not None:
            self._logged = tx.peek(JOBS, job_ids)
        else:
            self._indexed_under = whose_jobs(visitor)
            if visitor.member and not (wanted.label or wanted.target):
                sample = sample_schedules(tx, visitor)
                used = [job for job in sample.jobs if job.progress.has_had_runs]
                used.sort(key=lambda job: -job.progress.last_occurrence_ms)
                self._logged = used[:MOST_LOGS_MERGED]
                self.has_every_job = sample.is_whole and len(used) <= MOST_LOGS_MERGED

    def _few_job_ids(self) -> list[str] | None:
        """The jobs that have the label, or those that have the target, if they are few."""
        whose, wanted = whose_jobs(self._visitor), self._wanted
        sections = [indexing.search_section(whose, deleted=it) for it in (False, True)]
        facets = indexing.facet_text(wanted.label), indexing.facet_text(target=wanted.target)
        for facet in filter(None, facets):
            entries = browse(self._tx, sections, "facet", prefix=facet, page_size=_BATCH_SIZE)
            job_ids = [entry.id for entry in islice(entries, MOST_LOGS_MERGED + 1)]
            if len(job_ids) <= MOST_LOGS_MERGED:
                return job_ids
        return None

    def _candidates(self, position: Position, outcomes: Sequence[Outcome] = ()) -> _Candidates:
        tx, wanted, (cursor, backwards) = self._tx, self._wanted, position
        if cursor and not is_id("run", cursor):
            raise invalid("cursor", "That is not the address of a page of runs.")
        outcomes = outcomes or wanted.outcomes
        after, before = run_log.id_bounds(wanted.since_ms, wanted.until_ms, None)
        if cursor:
            after, before = (
                (max(after, cursor), before) if backwards else (after, min(before, cursor))
            )
        bounds, reverse = (after, before), not backwards
        sources = [
            self._log(job, outcomes, bounds, reverse) for job in self._logged if self._admits(job)
        ]
        if whose := self._indexed_under:
            entries = run_index.entries(
                tx, whose, outcomes, bounds, _BATCH_SIZE, reverse=reverse, unlisted=self._just_sent
            )
            sources.append(run_index.load(tx, entries, self._admits, _BATCH_SIZE))
        return (
            (run_id, pair if pair and outcome_of(pair[1]) in outcomes else None)
            for run_id, pair in heapq.merge(*sources, key=itemgetter(0), reverse=reverse)
        )

    def _log(
        self, job: Job, outcomes: Sequence[Outcome], bounds: tuple[str, str], reverse: bool
    ) -> _Candidates:
        statuses: set[RunStatus] = {"cancelled" if it == "unchanged" else it for it in outcomes}
        # The tallies that find a rare status are not worth reading for the usual one.
        sought = () if "succeeded" in statuses else statuses
        log = run_log.between(
            self._tx, job, bounds, sought, reverse=reverse, page_size=_LOG_PAGE_SIZE
        )
        return ((run.id, (job, run)) for run in log)

    def _admits(self, job: Job) -> bool:
        if job.id not in self._reached:
            self._reached[job.id] = self._wanted.admits(job) and self._reaches(job)
        return self._reached[job.id]

    def _reaches(self, job: Job, *, to_change: bool = False) -> bool:
        try:
            self._visitor.job(self._tx, job.id, to_change=to_change)
        except Refusal:
            return False
        return True
