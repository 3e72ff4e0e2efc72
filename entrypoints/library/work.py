"""The calls of `Scheduler` that take a trigger from an inbox, and report on long work."""

from typing import Any, cast

from agentcron.core.base import json_text
from agentcron.core.delivery import completions
from agentcron.core.delivery.directives import read_directive
from agentcron.core.management import keyed
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.inbox import DEFAULT_LEASE_SEC, take
from agentcron.core.wire.messages import Trigger
from agentcron.entrypoints.library.declaring import as_json
from agentcron.entrypoints.shapes.schemas.fields import load
from agentcron.entrypoints.shapes.schemas.work import Completion, LeaseInput
from agentcron.entrypoints.shapes.views.work import Completed, completed


class WorkCalls:
    _engine: Engine

    def take(self, key: str, *, lease_sec: int = DEFAULT_LEASE_SEC) -> Trigger | None:
        """The oldest trigger in the job's inbox, if there is one. Renew or complete it in time."""
        lease_sec = load(LeaseInput(), {"lease_sec": lease_sec})["lease_sec"]

        def oldest(tx: Transaction) -> Trigger | None:
            job = keyed.any_job(tx, key)
            lease = take(tx, job.target, [job], lease_sec)
            return cast(Trigger, json_text.loads(lease.body.decode())) if lease else None

        return self._engine.transact(oldest)

    def renew(self, complete_url: str, *, lease_sec: int = DEFAULT_LEASE_SEC) -> None:
        lease_sec = load(LeaseInput(), {"lease_sec": lease_sec})["lease_sec"]
        self._engine.transact(
            lambda tx: completions.renew(tx, _ticket(tx, complete_url), lease_sec)
        )

    def complete(
        self, complete_url: str, status: completions.Verdict = "succeeded", **steering: Any
    ) -> Completed:
        """Report how a trigger's work ended. The URL only names the attempt: nothing is sent."""
        fields = load(Completion(), as_json({"status": status, **steering}))
        verdict = fields.pop("status")

        def report(tx: Transaction) -> Completed:
            ticket = _ticket(tx, complete_url)
            counted = completions.complete(tx, ticket, verdict, read_directive(fields, tx.now_ms))
            return completed(ticket.run, counted=counted)

        return self._engine.transact(report)


def _ticket(tx: Transaction, complete_url: str) -> completions.Ticket:
    return completions.read_ticket(tx, complete_url.strip().rpartition("/")[2])
