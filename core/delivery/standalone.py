"""The `Owner` of a job that belongs to no agent: it has its own target and payload."""

from agentcron.core.delivery import catchup
from agentcron.core.delivery.interfaces import Objection, Uptime
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Run
from agentcron.core.storage.sealing import unseal_text
from agentcron.core.storage.transaction import Transaction


class Standalone:
    def __init__(self, tx: Transaction, job: Job) -> None:
        self._tx, self._job = tx, job
        self.target = job.target
        self.verify_path = f"/v1/jobs/{job.id}/verify"

    def dispatch_due(self, uptime: Uptime, objection: Objection | None) -> None:
        catchup.by_policy(self._tx, self._job, uptime, objection)

    def prompt(self) -> str:
        return unseal_text(self._tx, self._job.spec.prompt)

    def require_running(self) -> None:
        pass

    def payload_json(self, run: Run) -> str:
        return self._job.spec.payload_json(self._tx)

    def sibling_ids(self) -> list[str]:
        return []
