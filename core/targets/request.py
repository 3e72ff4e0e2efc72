"""The request target: an HTTP request in the agent's own form, whose reply is its answer."""

from typing import NamedTuple

from agentcron.core.base.errors import Refusal
from agentcron.core.delivery import attempts
from agentcron.core.delivery.deadlines import LONGEST_UNLEASED_MS
from agentcron.core.delivery.interfaces import Action, Call, Owner, Result, Uptime
from agentcron.core.delivery.retries import is_retryable, is_success
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.runs import Poll, Run
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.answers import MAX_OUTPUT_BYTES, session_of, understand
from agentcron.core.targets.declared import REMOVED, recipe_of
from agentcron.core.targets.recipes import HttpTemplate, Recipe, check_session
from agentcron.core.targets.templated import Templated, values_of
from agentcron.core.wire import templates
from agentcron.core.wire.messages import USER_AGENT, PlainMessage
from agentcron.core.wire.urls import parse_url

LONGEST_POLL_WAIT_MS = 15_000
# A proxy's word that it could not reach the agent. 504 is not one: the agent may be at work.
_NOT_BEGUN_STATUSES = (429, 502, 503, 521, 522, 523, 530)
_CONTENT_TYPES = {"json": "application/json", "text": "text/plain; charset=utf-8"}


class RequestTarget(Templated):
    def build(self, recipe: Recipe, values: templates.Values, job: Job) -> Action:
        check_session(recipe, job.spec.session)
        request = (recipe.resume_request if session_of(job) else None) or recipe.request
        assert request
        return _call(request, values, job)

    def judge(self, recipe: Recipe, job: Job, reply: Reply) -> Result:
        if reply.status is None:
            # A connection that broke after the request left may have left the agent at work.
            return Result("retryable", reply.is_unsent or reply.failure == "dns_error")
        has_failed = not is_success(reply)
        answer, error, task_id, has_begun = understand(job, recipe, reply, has_failed=has_failed)
        if reply.status in (401, 403):
            return Result("failed", error="token_refused", answer=answer)
        if has_failed and not has_begun:
            verdict = Result("retryable" if is_retryable(reply) else "failed", answer=answer)
            return verdict._replace(was_away=reply.status in _NOT_BEGUN_STATUSES)
        if _broke_off(reply):
            return Result("retryable", error="answer_cut_off", answer=answer)
        if task_id and recipe.poll:
            return Result("working", task_id=task_id)
        error = error or (task_id and "unexpected_answer")
        return Result("retryable" if error else "succeeded", error=error, answer=answer)


class PollRequest(NamedTuple):
    """A question about a task that the agent is still working on, as a `JobRequest`.

    A poll that fails or is lost is only asked again, so the work itself is never sent twice.
    """

    job: Job
    run: Run
    state: Poll
    may_begin: bool = True
    first_due_at_ms: None = None

    def timeout_ms(self, tx: Transaction) -> int:
        return LONGEST_UNLEASED_MS

    def begin(self, tx: Transaction, owner: Owner) -> Action | None:
        recipe = recipe_of(tx, self.job)
        if recipe is None or recipe.poll is None:
            self._end(tx, Result("failed", error=REMOVED), Reply("", 0))
        else:
            try:
                return _call(recipe.poll, values_of(self.job, self.run, owner), self.job)
            except Refusal:
                self._end(tx, Result("failed", error="value_does_not_fit"), Reply("", 0))
        return None

    def record(self, tx: Transaction, sent_at_ms: int, reply: Reply, uptime: Uptime) -> None:
        result = RequestTarget().interpret(tx, self.job, reply)
        has_no_news = _broke_off(reply) if is_success(reply) else is_retryable(reply)
        left_ms = self.job.spec.settings.timeout_ms - self._elapsed_ms(tx)
        if result.verdict != "working" and not has_no_news:
            self._end(tx, result, reply)
        elif left_ms <= 0:  # Only after asking: it may have ended while the machine slept.
            self._end(tx, Result("retryable", error="timeout"), Reply("", 0))
        else:
            wait_ms = min(self._elapsed_ms(tx) // 4 + attempts.FIRST_POLL_MS, LONGEST_POLL_WAIT_MS)
            self.state.due_at_ms = tx.now_ms + min(wait_ms, left_ms)

    def withdraw(self, tx: Transaction) -> None:
        pass

    def lose(self, tx: Transaction) -> int:
        return 1

    def _elapsed_ms(self, tx: Transaction) -> int:
        return max(0, tx.now_ms - (self.run.attempts[-1].sent_at_ms or 0))

    def _end(self, tx: Transaction, result: Result, reply: Reply) -> None:
        self.run.attempts[-1].duration_ms = self._elapsed_ms(tx)
        attempts.apply_result(tx, self.job, self.run, result, reply, tx.now_ms)


def open_polls(job: Job) -> list[PollRequest]:
    if job.target.name is None:
        return []
    return [PollRequest(job, run, poll) for run in job.open_runs if (poll := run.attempts[-1].poll)]


def _broke_off(reply: Reply) -> bool:
    """Whether the body stopped early, and not because we stopped reading."""
    return not reply.is_whole and len(reply.body) < MAX_OUTPUT_BYTES


def _call(request: HttpTemplate, values: templates.Values, job: Job) -> Call:
    url, body_format = templates.fill_url(request.url, values), request.body_format
    parse_url(url)  # It may have grown too long.
    if body_format == "json" and request.body:
        body = templates.fill_json(request.body, values)
    else:
        escape = templates.percent_encoded if body_format == "form" else str
        body = templates.fill(request.body, values, escape)
    headers = {name: templates.fill_header(text, values) for name, text in request.headers.items()}
    # A transport resends on a kept-alive connection that breaks, which could wake an agent twice.
    usual = {"User-Agent": USER_AGENT, "Connection": "close"}
    if body and body_format in _CONTENT_TYPES:
        usual["Content-Type"] = _CONTENT_TYPES[body_format]
    given = {name.lower() for name in headers}
    headers |= {name: text for name, text in usual.items() if name.lower() not in given}
    message, lane = PlainMessage(job.id, body.encode()), f"request:{job.target.name}"
    return Call(message, lane, url, headers, MAX_OUTPUT_BYTES, request.method, is_trusted=True)
