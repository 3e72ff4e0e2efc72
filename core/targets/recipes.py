"""A recipe says how to wake one declared target, and how to read what it answers."""

import re
from typing import Literal, get_args

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.jobs.caps import FIELD_OF, Caps, Measure
from agentcron.core.ports.transport import Method
from agentcron.core.wire import templates
from agentcron.core.wire.urls import parse_url

Kind = Literal["command", "request", "webhook", "notify"]
UsageName = Literal["input_tokens", "output_tokens", "cost_usd"]

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_TRANSPORTS_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


class Strict(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """People write these in preset files, so a mistyped field is refused."""


class HttpTemplate(Strict, kw_only=True):
    url: str
    method: Method = "POST"
    headers: dict[str, str] = {}
    body: str = ""

    @property
    def body_format(self) -> Literal["json", "form", "text"]:
        """By its Content-Type or, if it has none, by how the body starts."""
        types = [
            text.lower() for name, text in self.headers.items() if name.lower() == "content-type"
        ]
        if types:
            return "json" if "json" in types[0] else "form" if "urlencoded" in types[0] else "text"
        return "json" if re.match(r"\s*(\[|\{(?!\{))", self.body) else "text"


class AnswerRules(Strict, kw_only=True):
    """Where the parts of an answer are. Each is a JMESPath expression."""

    format: Literal["text", "json", "json_lines"] = "text"
    """JSON lines are read as one array."""
    text: str | None = None
    error: str | None = None
    """If it selects anything, the agent has failed, and this says how."""
    stderr_errors: list[str] = []
    """If a command's standard error contains one of these, it has failed, whatever its exit."""
    has_begun: str | None = None
    """If it selects anything, the agent has run, even though the status says that it was away."""
    task: str | None = None
    """If it selects an id, the agent is still working, and `poll` asks about that `{{task}}`."""
    session: str | None = None
    usage: dict[UsageName, str] = {}
    usage_adds_up: list[UsageName] = []
    """The figures that the agent gives for the whole conversation, and not for this run."""
    advice: dict[str, str] = {}
    """What to tell the user if a failure's text contains one of these keys."""
    session_gone: list[str] = []
    """If a failure's text contains one of these, the next run starts a new conversation."""


class Recipe(Strict, kw_only=True):
    kind: Kind
    preset: str = ""
    """The name or the path of the preset that it was made from."""
    url: str = ""
    """Of a webhook or a notification."""
    request: HttpTemplate | None = None
    resume_request: HttpTemplate | None = None
    """In place of `request`, once there is a conversation to continue."""
    poll: HttpTemplate | None = None
    argv: list[str] = []
    resume_argv: list[str] = []
    """In place of `argv`, once there is a conversation to continue."""
    cwd: str = ""
    env: dict[str, str] = {}
    answer: AnswerRules = msgspec.field(default_factory=AnswerRules)
    secrets: list[str] = []
    """Text that must appear in no result or error."""
    caps: Caps | None = None
    """Shared by all its jobs."""

    @property
    def measures(self) -> set[Measure]:
        """What its results report, and so what a cap can be counted in."""
        return {"cost" if name == "cost_usd" else "tokens" for name in self.answer.usage}

    @property
    def keeps_session(self) -> bool:
        """Whether it can tell its agent which conversation to continue."""
        return bool(self.resume_argv or self.resume_request) or self.uses("session")

    def uses(self, placeholder: str) -> bool:
        texts = [*self.argv, *self.resume_argv]
        for request in filter(None, [self.request, self.resume_request]):
            texts += [request.url, request.body, *request.headers.values()]
        return any(placeholder in templates.names_in(text) for text in texts)


def check_session(recipe: Recipe, session: str) -> None:
    """Refuse `session: keep` for a target on which every run would begin anew all the same."""
    if session == "keep" and recipe.kind in ("command", "request") and not recipe.keeps_session:
        why = f"The preset {recipe.preset} has" if recipe.preset else "With no {{session}}, it has"
        raise invalid(
            "session",
            f"This target cannot keep a session. {why} no way to continue a conversation. "
            "Set the job's session to fresh, or give it another target.",
        )


def check_measurable(caps: Caps | None, recipe: Recipe | None) -> None:
    """Refuse a cap that would never be reached, since the target's results lack its figure."""
    measures = recipe.measures if recipe else set()
    for measure in caps.limits if caps else ():
        if measure not in measures:
            who = f"The preset {recipe.preset}" if recipe and recipe.preset else "This target"
            other = next((FIELD_OF[it] for it in measures), "max_runs_per_day on a job")
            raise invalid(
                FIELD_OF[measure],
                f"{who} reports no {measure}, so {FIELD_OF[measure]} cannot be kept. "
                f"Use {other}, or a preset that reports {measure}.",
            )


def check_recipe(recipe: Recipe) -> None:
    """Refuse a recipe that could never work, or that would let a job choose where it goes."""
    check_measurable(recipe.caps, recipe)
    if recipe.kind == "webhook":
        check_url(recipe.url, "webhook")
    if recipe.kind == "command":
        _check_argv(recipe.argv)
        _check_argv(recipe.resume_argv or recipe.argv)
    if recipe.kind == "request" and recipe.request is None:
        raise invalid("url", "A request needs a url.")
    for request in filter(None, [recipe.request, recipe.resume_request]):
        _check_http(request, templates.NAMES)
    if recipe.poll:
        _check_http(recipe.poll, (*templates.NAMES, "task"))
    rules = recipe.answer
    selectors = [rules.text, rules.error, rules.has_begun, rules.task, rules.session]
    expressions = list(filter(None, [*selectors, *rules.usage.values()]))
    for expression in expressions:
        _check_expression(expression)
    if expressions and rules.format == "text":
        raise invalid("preset", 'To select from an answer, set format to "json" or "json_lines".')
    if rules.format != "text" and not rules.text:
        raise invalid("preset", "The answer needs text, which says where the agent's words are.")
    if bool(recipe.poll) != bool(rules.task):
        raise invalid("preset", "The request's poll_body and the answer's task need each other.")
    if (recipe.resume_argv or recipe.resume_request) and not rules.session:
        raise invalid("preset", "To resume, the answer needs session, which says where its id is.")


def _check_argv(argv: list[str]) -> None:
    if not argv or templates.names_in(argv[0]):
        raise invalid(
            "command", "A command starts with its program, which cannot be a placeholder."
        )
    for argument in argv:
        templates.check_names(argument, "command")


def _check_http(request: HttpTemplate, names: tuple[str, ...]) -> None:
    if request.method not in get_args(Method):
        raise invalid("method", f"method must be one of {', '.join(get_args(Method))}.")
    templates.check_names(request.url, "url", names)
    if "{{" in re.split("[/?]", request.url.partition("://")[2])[0]:
        raise invalid("url", "A placeholder can be in a URL's path or query, but not in its host.")
    check_url(request.url, "url")
    for name, value in request.headers.items():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _TRANSPORTS_HEADERS:
            raise invalid("header", f"{name[:40]!r} is not a header that a target can set.")
        templates.check_names(value, "header", names)
        if "\n" in value or "\r" in value:
            raise invalid("header", f"The header {name} holds a line break. Check its end.")
    if request.body_format != "json" or not request.body:
        templates.check_names(request.body, "body", names)
        return
    templates.fill_json(checked_json(request.body), lambda name: _checked_name(name, names))


def checked_json(body: str) -> str:
    try:
        json_text.decode(body.encode())
    except Refusal as refusal:
        advice = 'A placeholder goes inside quotes, as in {"message": "{{prompt}}"}.'
        raise invalid("body", f"{refusal.message} {advice}") from None
    return body


def _checked_name(name: str, names: tuple[str, ...]) -> str:
    templates.check_names(f"{{{{{name}}}}}", "body", names)
    return ""


def check_url(url: str, field: str) -> None:
    if not url.lower().startswith(("http://", "https://")):
        raise invalid(field, "Start the URL with http:// or https://.")
    try:
        parse_url(url)
    except Refusal as refusal:
        raise invalid(field, refusal.message) from None


def _check_expression(expression: str) -> None:
    try:
        jmespath.compile(expression)
    except JMESPathError:
        raise invalid(
            "result", f"{expression[:80]!r} is not JMESPath. An example is choices[0].text."
        ) from None
