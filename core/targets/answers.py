"""Reads an agent's answer by its recipe's rules: the text, a failure, the session and the usage."""

import json
import math
from contextlib import suppress
from typing import Any, NamedTuple

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from agentcron.core.jobs.job import Job
from agentcron.core.jobs.progress import Session
from agentcron.core.jobs.results import NO_USAGE, Answer, Usage
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.recipes import AnswerRules, Recipe

MAX_OUTPUT_BYTES = 4 * 1024 * 1024
"""What is read. It is more than a result keeps, since JSON that is cut cannot be parsed."""
_MAX_ID_LENGTH = 200
_SHORTEST_SECRET = 6
"""A shorter one, such as the value 1, would be found all over."""
_HIDDEN = "[secret]"
_SESSION_GONE = "The agent no longer has the conversation. The next run starts a new one."


class Understood(NamedTuple):
    answer: Answer
    error: str | None = None
    task_id: str | None = None
    has_begun: bool = False


def understand(job: Job, recipe: Recipe, reply: Reply, *, has_failed: bool) -> Understood:
    """Read the reply, and note on the job the conversation that it belongs to.

    `has_failed` says that its status or exit code is a failure already.
    """
    rules, raw = recipe.answer, reply.body.decode("utf-8-sig", errors="replace")
    document, stderr = _parse(raw, rules), reply.stderr.decode(errors="replace")
    problem, text = _select(rules.error, document), _select(rules.text, document)
    error, task_id, was_resumed = None, None, session_of(job) is not None
    if problem or has_failed or any(sign in stderr for sign in rules.stderr_errors):
        words = dict.fromkeys(map(_as_text, filter(None, [problem, text])))
        error, text = "agent_failed", "\n\n".join(words) or raw
    elif task_id := _identifier(_select(rules.task, document)):
        text = ""
    elif rules.format == "text":
        text = raw
    elif text is None:
        error, text = "unexpected_answer", raw
    text, usage = _as_text(text), _follow_session(job, rules, document)
    if error:
        said = f"{text}\n{stderr}"
        advice = [hint for sign, hint in rules.advice.items() if sign in said]
        if was_resumed and any(sign in said for sign in rules.session_gone):
            job.progress.session, advice = None, [_SESSION_GONE]
        text = "\n\n".join(filter(None, [text, *advice[:1]]))
    is_cut = not reply.is_whole and (rules.format == "text" or error is not None)
    text, stderr = without_secrets(text, recipe), without_secrets(stderr, recipe)
    answer = Answer(text, is_cut, reply.exit_code, stderr, usage)
    return Understood(answer, error, task_id, bool(_select(rules.has_begun, document)))


def without_secrets(text: str, recipe: Recipe) -> str:
    """The text with the recipe's secrets hidden, and with nothing that a store cannot hold."""
    for secret in sorted(recipe.secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN).replace(json.dumps(secret)[1:-1], _HIDDEN)
    return text.encode(errors="replace").decode()


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse(raw: str, rules: AnswerRules) -> Any:
    """The document that the rules select from, or None if there is none."""
    if rules.format == "json_lines":
        # A line that is not JSON is a warning, or was cut from output that ran too long.
        return [line for line in map(_json_or_none, raw.split("\n")) if line is not None] or None
    return _json_or_none(raw) if rules.format == "json" else None


def _json_or_none(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _select(expression: str | None, document: Any) -> Any:
    """What the expression selects. One that does not fit the document selects nothing."""
    with suppress(JMESPathError, RecursionError, TypeError):
        return (
            jmespath.search(expression, document) if expression and document is not None else None
        )
    return None


def _identifier(value: object) -> str | None:
    is_fit = isinstance(value, str) and 0 < len(value) <= _MAX_ID_LENGTH and value.isprintable()
    return str(value) if is_fit else None


def _follow_session(job: Job, rules: AnswerRules, document: Any) -> Usage:
    """Remember the conversation if the job keeps one, and return the usage of this run alone."""
    figures = {name: _select(expression, document) for name, expression in rules.usage.items()}
    total = {
        name: figure if name == "cost_usd" else int(figure)
        for name, figure in figures.items()
        if type(figure) in (int, float) and 0 <= figure < 2**53 and math.isfinite(figure)
    }
    before, session_id = session_of(job), _identifier(_select(rules.session, document))
    if job.spec.session == "keep" and session_id and job.target.name:
        usage = msgspec.convert(total, Usage) if total or not before else before.usage
        job.progress.session = Session(job.target.name, session_id, usage)
    own = dict(total)
    for name in rules.usage_adds_up if before else ():
        earlier = getattr(before and before.usage, name) or 0
        if own.get(name, 0) >= earlier > 0:
            own[name] = round(own[name] - earlier, 10)
    return msgspec.convert(own, Usage) if own else NO_USAGE


def session_of(job: Job) -> Session | None:
    """The conversation to continue, if the job keeps one and has one with its present target."""
    session = job.progress.session
    is_current = session and job.spec.session == "keep" and session.target_name == job.target.name
    return session if is_current else None
