"""The notify target: a message to a chat, a phone or a mailbox. It has no result."""

from agentcron.core.delivery.interfaces import Action, Notice, Result
from agentcron.core.delivery.retries import is_success
from agentcron.core.jobs.job import Job
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.recipes import Recipe
from agentcron.core.targets.templated import Templated
from agentcron.core.wire.templates import Values


class NotifyTarget(Templated):
    def build(self, recipe: Recipe, values: Values, job: Job) -> Action:
        title = values("job")
        return Notice(f"notify:{job.target.name}", recipe.url, title, values("prompt") or title)

    def judge(self, recipe: Recipe, job: Job, reply: Reply) -> Result:
        # A repeated message costs nothing, so any failure is waited out like an absence.
        if is_success(reply):
            return Result("succeeded")
        return Result("retryable", was_away=True, error="not_notified")
