"""One request and its response: cookies, the CSRF token, and the headers that guard a page."""

import hmac
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import falcon

from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import new_nonce, new_token
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.console.sessions import REMEMBERED_MS, SESSION_KIND
from agentcron.core.console.visitors import Visitor
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.sealing import unseal_text
from agentcron.entrypoints import http
from agentcron.entrypoints.console.forms import Fields
from agentcron.entrypoints.console.pages import Page, Redirect
from agentcron.entrypoints.console.rendering import render

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # No sign-in link leaves in a Referer. With no-referrer, forms would send the Origin "null".
    "Referrer-Policy": "strict-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
NOTICE_LIFETIME_SEC = 60

_MOST_COOKIE_CHARACTERS = 3000


class Answer(NamedTuple):
    """A response that is ready to send. It is plain data, so it can be kept and sent again."""

    status: int
    html: str = ""
    location: str = ""
    notice: str = ""
    session_token: str = ""
    """Of the session that this answer starts."""


class Exchange:
    def __init__(self, engine: Engine, req: falcon.Request, resp: falcon.Response) -> None:
        self.engine, self.req, self.resp = engine, req, resp
        self.path = req.path.removeprefix(CONSOLE_PATH) or "/"
        self.page_path = self.path
        """What a page's links build on. An address that only takes a form is not a page's."""
        self.visitor: Visitor | None = None
        self._public_url = engine.deployment.link("")
        # A proxy may have taken the prefix off, and then only the public URL still has it.
        self._base = (urlsplit(self._public_url).path or quote(req.root_path)) + CONSOLE_PATH
        resp.set_headers(SECURITY_HEADERS)

    @cached_property
    def session_token(self) -> str:
        """The browser's token. Before a sign-in it serves only to derive the CSRF token."""
        token = self.cookie("session")
        if not re.fullmatch(rf"{SESSION_KIND}_\w+", token, re.ASCII):
            token = new_token(SESSION_KIND, self.engine.random)
            # Another site's form comes without the cookie. A new one would sign its holder out.
            with suppress(Refusal):
                self.refuse_foreign_origin()
                self.set_cookie("session", token)
        return token

    def refuse_forgery(self, form: Fields) -> None:
        self.refuse_foreign_origin()
        presented = form.file("csrf")
        nonce = presented.partition(b"_")[0].decode(errors="replace")
        if not hmac.compare_digest(presented, self._csrf_token(nonce).encode()):
            raise Refusal(
                "forbidden",
                "Nothing was done: that form is out of date, as you have signed in or out since it "
                "was opened. Send it again, with cookies allowed.",
            )

    def cookie(self, name: str) -> str:
        return unquote((self.req.get_cookie_values(f"agentcron_{name}") or [""])[0])

    def set_cookie(self, name: str, value: str, lifetime_sec: int | None = None) -> None:
        self.resp.set_cookie(
            f"agentcron_{name}",
            quote(value, safe="")[:_MOST_COOKIE_CHARACTERS],
            max_age=lifetime_sec,
            path=self._base,
            secure=self._public_url.startswith("https:"),
            same_site="Lax",
        )

    def take_cookie(self, name: str) -> str:
        if value := self.cookie(name):
            self.resp.unset_cookie(f"agentcron_{name}", path=self._base)
        return value

    def answer(self, result: Page | Redirect, problem: Refusal | None = None) -> None:
        self.send(self.prepare(result, problem))

    def prepare(self, result: Page | Redirect, problem: Refusal | None = None) -> Answer:
        if isinstance(result, Redirect):
            location = self._base + quote(result.path, safe="/?&=%#+")
            return Answer(303, location=location, notice=result.notice)
        context = {**self._shared(problem), **result.context}
        return Answer(result.status, render(result.template, context))

    def send(self, answer: Answer) -> None:
        self.resp.status, self.resp.content_type = answer.status, falcon.MEDIA_HTML
        self.resp.text = answer.html
        if answer.location:
            self.resp.set_header("Location", answer.location)
        if answer.notice:
            self.set_cookie("notice", answer.notice, NOTICE_LIFETIME_SEC)
        if answer.session_token:
            self.set_cookie("session", answer.session_token, REMEMBERED_MS // SECOND_MS)

    @property
    def is_from_own_page(self) -> bool:
        """Whether the browser vouches that one of the console's own pages sent the form."""
        with suppress(Refusal):
            self.refuse_foreign_origin()
            return self.req.get_header("Origin") is not None
        return False

    def refuse_foreign_origin(self) -> None:
        origin = self.req.get_header("Origin")
        if origin and origin.partition("://")[2] != self.req.get_header("Host"):
            http.refuse_foreign_origin(self.req, self._public_url)

    def _shared(self, problem: Refusal | None) -> Mapping[str, Any]:
        now_ms = self.engine.clock.now_ms()
        return {
            "base": self._base,
            "path": self.page_path,
            "visitor": self.visitor,
            "csrf_token": self._csrf_token(new_nonce(self.engine.random)),
            "now_ms": now_ms,
            "notice": self.take_cookie("notice"),
            "problem": problem,
            "unsealed": partial(unseal_text, self.engine.begin(now_ms)),
        }

    def _csrf_token(self, nonce: str) -> str:
        """A form's CSRF token.

        The nonce tells one showing of a page from the next, and so a repeat from a new click.
        """
        proof = self.engine.deployment.fingerprint(f"csrf\n{self.session_token}\n{nonce}")
        return f"{nonce}_{proof}"
