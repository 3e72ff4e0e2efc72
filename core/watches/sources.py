"""What an owned job can watch: a public URL, or a declared command or request."""

from functools import partial
from typing import Any

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.delivery.interfaces import Call, Launch
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.jobs.watch_state import Watch
from agentcron.core.ports.parser import Read
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.answers import MAX_OUTPUT_BYTES
from agentcron.core.targets.command import launch
from agentcron.core.targets.declared import (
    NOT_GRANTED,
    REMOVED,
    DeclaredTarget,
    find_target,
    usable_target,
)
from agentcron.core.targets.recipes import Recipe
from agentcron.core.targets.request import call
from agentcron.core.targets.templated import job_values
from agentcron.core.watches.findings import Finding, reader
from agentcron.core.watches.manners import guarded_lane
from agentcron.core.watches.snapshots import snapshot_json
from agentcron.core.wire.messages import USER_AGENT, PlainMessage

_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip, deflate", "User-Agent": USER_AGENT}
_NOT_A_SOURCE = "Only a command or a request has a result to watch."
HAS_CAP = "A target that has a cap cannot be watched, since a check would not count toward it."


class UrlSource:
    reports_changes = True

    def validate(self, tx: Transaction, job: Job, watch: Watch) -> None:
        try:
            tx.policy.guard.check_url(_url_of(tx, watch))
        except Refusal as refusal:
            advice = "The operator can declare a file or a private address as a target to watch."
            raise invalid("watch.url", f"{refusal.message} {advice}") from None

    def require_usable(self, tx: Transaction, job: Job, watch: Watch) -> None:
        guarded_lane(tx, _url_of(tx, watch))

    def probe(self, tx: Transaction, job: Job, run: Run, watch: Watch) -> Call:
        url = _url_of(tx, watch)
        action = Call(
            PlainMessage(job.id, b""), guarded_lane(tx, url), url, dict(_HEADERS), method="GET"
        )
        action.max_reply_bytes = MAX_OUTPUT_BYTES
        action.read = _reader(tx, job, watch, url, Recipe(kind="request"))
        return action


class TargetSource:
    reports_changes = True

    def validate(self, tx: Transaction, job: Job, watch: Watch) -> None:
        target = usable_target(tx, watch.target or "", job.access.member_id, "watch.target")
        if target.kind not in ("command", "request"):
            raise invalid("watch.target", _NOT_A_SOURCE)
        if target.caps:
            raise invalid("watch.target", HAS_CAP)

    def require_usable(self, tx: Transaction, job: Job, watch: Watch) -> None:
        self._target(tx, job, watch)

    def probe(self, tx: Transaction, job: Job, run: Run, watch: Watch) -> Call | Launch:
        target = self._target(tx, job, watch)
        recipe, values = target.open_recipe(tx), job_values(tx, job, run)
        check_unpaid(job, recipe)
        action: Call | Launch
        if recipe.request:
            action = call(recipe.request, values, job.id, target.lane)
            given = set(map(str.lower, action.headers))
            action.headers |= {k: text for k, text in _HEADERS.items() if k.lower() not in given}
        else:
            action = launch(recipe, recipe.argv, values)
        # A job's owner must not learn a declared address from a link that is relative to it.
        action.read = _reader(tx, job, watch, "", recipe)
        return action

    def _target(self, tx: Transaction, job: Job, watch: Watch) -> DeclaredTarget:
        target = find_target(tx, watch.target or "")
        if target is None:
            raise Refusal(REMOVED, "The target that it watches has been removed.")
        if not target.is_granted_to(job.access.member_id):
            raise Refusal(NOT_GRANTED, "The target that it watches is no longer granted.")
        if target.kind not in ("command", "request"):
            raise Refusal("not_a_source", _NOT_A_SOURCE)
        if target.caps:
            raise Refusal("not_a_source", HAS_CAP)
        return target


def check_unpaid(job: Job, watched: Recipe) -> None:
    if job.spec.caps and watched.measures:
        raise invalid(
            "watch.target",
            "A job that has a cap cannot watch a target that reports usage, since a check would "
            "not count toward it.",
        )


def _url_of(tx: Transaction, watch: Watch) -> str:
    assert watch.url
    return tx.cipher.unseal(watch.url)


def _reader(tx: Transaction, job: Job, watch: Watch, url: str, recipe: Recipe) -> Read:
    told_json = snapshot_json(tx, job, watch.delivered_fingerprint)
    latest = watch.seen.reading.fingerprint if watch.seen else None
    is_told = latest == watch.delivered_fingerprint
    find = partial(
        _find,
        select=watch.select,
        url=url.partition("?")[0],
        recipe=recipe,
        told_json=told_json,
        latest_json=told_json if is_told else snapshot_json(tx, job, latest),
    )
    return reader(find, MAX_OUTPUT_BYTES)


def _find(reply: Reply, **context: Any) -> Finding:
    from agentcron.core.watches import contents  # Only the process that parses loads the parsers.

    return contents.find(reply, **context)
