"""Puts the engine together: the one place that registers targets, preconditions and observers."""

from collections.abc import Mapping, Sequence
from random import Random, SystemRandom

from agentcron.core.agents.agent_repository import AgentChanged
from agentcron.core.agents.owner import AgentOwner, halt
from agentcron.core.alerts import reports
from agentcron.core.delivery.attempts import open_attempts
from agentcron.core.delivery.interfaces import Extensions, Owner
from agentcron.core.delivery.preconditions import budget, overlap
from agentcron.core.delivery.standalone import Standalone
from agentcron.core.integrations.bindings import unbind_deleted
from agentcron.core.integrations.source import IntegrationSource
from agentcron.core.jobs import events
from agentcron.core.jobs.job import Job
from agentcron.core.listing import indexing, run_index
from agentcron.core.maintenance.upgrade import upgraded
from agentcron.core.management import backfills, own_targets, resending
from agentcron.core.policy import Policy
from agentcron.core.ports.cipher import Cipher
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import Store
from agentcron.core.stats import tallies, totals, usage
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Observer, Transaction
from agentcron.core.targets import spending
from agentcron.core.targets.challenges import open_challenges
from agentcron.core.targets.command import CommandTarget
from agentcron.core.targets.declared import NOT_GRANTED, REMOVED, RESULT_EXPIRED, DeclaredOwner
from agentcron.core.targets.hand_on import hand_on, note_hand_on, tell_of_cap
from agentcron.core.targets.handler import HANDLER, Handler
from agentcron.core.targets.inbox import INBOX, Inbox
from agentcron.core.targets.notify import NotifyTarget
from agentcron.core.targets.request import RequestTarget, open_polls
from agentcron.core.targets.templated import Unavailable
from agentcron.core.targets.webhook import WEBHOOK, Webhook
from agentcron.core.watches import last_told, snapshots, told_changes
from agentcron.core.watches.changes import check_first
from agentcron.core.watches.checks import open_checks
from agentcron.core.watches.sources import TargetSource, UrlSource


def _owner_of(tx: Transaction, job: Job) -> Owner:
    if job.owner:
        return AgentOwner(tx, job)
    return DeclaredOwner(tx, job) if job.target.name else Standalone(tx, job)


EXTENSIONS = Extensions(
    targets={
        WEBHOOK: Webhook(),
        INBOX: Inbox(),
        HANDLER: Handler(),
        "command": CommandTarget(),
        "request": RequestTarget(),
        "notify": NotifyTarget(),
        REMOVED: Unavailable(),
        NOT_GRANTED: Unavailable(),
        RESULT_EXPIRED: Unavailable(),
    },
    preconditions=(halt, check_first, spending.spend_cap, overlap, budget),
    sources={"url": UrlSource(), "target": TargetSource(), "integration": IntegrationSource()},
    owner_of=_owner_of,
    requests=(open_attempts, open_polls, open_checks, open_challenges),
)

OBSERVERS: Mapping[type, Sequence[Observer]] = {
    events.JobSaved: (
        indexing.index_job,
        reports.report_trouble,
        snapshots.drop_unused,
        own_targets.drop_own_targets,
    ),
    events.JobDisabled: (reports.report_disabled,),
    # The index goes first: it learns a run's last status from what the tallies then replace.
    events.RunSaved: (run_index.index_run, tallies.count_run, note_hand_on, tell_of_cap),
    events.RunArrived: (totals.count_delay,),
    events.RunEnded: (
        totals.count_ending,
        usage.count_wakeup_saved,
        reports.report_missed,
        told_changes.keep_change,  # Before the next one takes it from the run.
        last_told.note_delivered,
        hand_on,
        resending.start_next,
        backfills.note_ended,
    ),
    events.AttemptStarted: (last_told.note_sent,),
    events.AttemptEnded: (totals.count_attempt,),
    events.UsageReported: (usage.count_usage, spending.note_report),
    AgentChanged: (indexing.index_agent, unbind_deleted),
}


def open_engine(
    store: Store,
    clock: Clock,
    cipher: Cipher,
    policy: Policy,
    public_url: str | None = None,
    random: Random | None = None,
) -> Engine:
    """Open the deployment in `store`, upgraded if it is older, or set up a new one there."""
    random = random or SystemRandom()
    store = upgraded(store, clock, cipher, random)
    return Engine(store, clock, cipher, policy, public_url, random, OBSERVERS, EXTENSIONS)
