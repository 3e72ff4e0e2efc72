"""The command target: a program on the worker's machine, run with no shell."""

from agentcron.core.delivery.interfaces import Action, Launch, Result
from agentcron.core.jobs.job import Job
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.answers import MAX_OUTPUT_BYTES, session_of, understand
from agentcron.core.targets.declared import COMMAND_LANE
from agentcron.core.targets.recipes import Recipe, check_session
from agentcron.core.targets.templated import Templated
from agentcron.core.wire.templates import Values, fill_argv, names_in


class CommandTarget(Templated):
    def build(self, recipe: Recipe, values: Values, job: Job) -> Action:
        check_session(recipe, job.spec.session)
        templates = (recipe.resume_argv if session_of(job) else None) or recipe.argv
        takes_prompt = any({"prompt", "result"} & set(names_in(it)) for it in templates)
        stdin = b"" if takes_prompt else values("prompt").encode()
        argv, delivery_id = fill_argv(templates, values), values("delivery_id")
        return Launch(
            COMMAND_LANE, delivery_id, argv, recipe.cwd, recipe.env, stdin, MAX_OUTPUT_BYTES
        )

    def judge(self, recipe: Recipe, job: Job, reply: Reply) -> Result:
        answer, error, *_ = understand(job, recipe, reply, has_failed=reply.exit_code != 0)
        if reply.failure == "not_started":
            return Result("failed", error="command_not_started", answer=answer)
        if reply.exit_code != 0:
            error = reply.failure or "command_failed"
        return Result("retryable" if error else "succeeded", error=error, answer=answer)
