"""What every request under /console goes through, in this order:

the route (404, 405), the session (a redirect), the form and its CSRF token (413, 403), the kept
answer if the form is a repeat, a fresh sign-in if the route asks for one, and only then the page.
A form that is refused, or sent with a stale sign-in, comes back on its page as it was typed.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import falcon

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.console import sessions, unsent_forms
from agentcron.core.console.visitors import FRESH_FOR_MINUTES, Visitor
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import signing_in
from agentcron.entrypoints.console.catalog import ROUTES
from agentcron.entrypoints.console.exchange import Answer, Exchange
from agentcron.entrypoints.console.forms import Fields, TooLarge, read_form, read_query, refilled
from agentcron.entrypoints.console.pages import Handler, Page, Redirect, Route, Visit
from agentcron.entrypoints.console.rendering import static_files
from agentcron.entrypoints.console.routing import Address, Router
from agentcron.entrypoints.console.submissions import answer_once
from agentcron.entrypoints.operations.failures import failure_answer

TOO_LONG = "too_long=1"
"""The server puts this in place of a query that is too long for it to read."""

_SIGN_IN_AFRESH = (
    f"That page is for a member who signed in within the last {FRESH_FOR_MINUTES} minutes. "
    "Use a new link."
)


class Console:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._router = Router(ROUTES)
        self._open_to_all: dict[tuple[str, str], Callable[[Exchange], None]] = {
            ("GET", sessions.SIGN_IN_PATH): signing_in.show_sign_in,
            ("POST", sessions.SIGN_IN_PATH): partial(signing_in.sign_in, self._router),
            ("POST", "/sign-out"): signing_in.sign_out,
        }

    def respond(self, req: falcon.Request, resp: falcon.Response, **_: Any) -> None:
        exchange = Exchange(self._engine, req, resp)
        method = "GET" if req.method == "HEAD" else req.method
        try:
            if method == "GET" and (file := static_files().get(exchange.path)):
                resp.data, resp.content_type = file.content, file.media_type
                resp.set_header("Cache-Control", "max-age=31536000, immutable")
            elif serve := self._open_to_all.get((method, exchange.path)):
                serve(exchange)
            else:
                self._serve_page(exchange, method)
        except Exception as error:
            failure = failure_answer(error)
            context = {"status": failure.status, "message": failure.body["message"]}
            exchange.answer(Page("failure.html", context, failure.status))

    def _serve_page(self, exchange: Exchange, method: str) -> None:
        exchange.visitor = self._engine.transact(partial(_visitor, exchange))
        address = self._router.find(exchange.path)
        route = address.routes.get(method) if address else None
        if address:
            exchange.page_path = address.page_path
        if address and route:
            return _Request(exchange, address, route).serve()
        if address and method == "GET":  # The address bar still has it after a refusal.
            return exchange.answer(Redirect(address.page_path))
        if exchange.visitor is None:
            return exchange.answer(Redirect(sessions.SIGN_IN_PATH))
        if address is None:
            raise Refusal("not_found", "There is no such page.")
        exchange.resp.set_header("Allow", ", ".join(address.routes))
        raise Refusal("method_not_allowed", "That address cannot be used in this way.")


class _Request:
    def __init__(self, exchange: Exchange, address: Address, route: Route) -> None:
        self._exchange, self._address, self._route = exchange, address, route
        self._transact = exchange.engine.transact
        self._form = Fields()

    def serve(self) -> None:
        exchange = self._exchange
        if self._route.method == "POST":
            exchange.refuse_foreign_origin()
        try:
            if self._route.method == "POST":
                exchange.send(self._submit())
            else:
                exchange.answer(self._show())
        except Refusal as refusal:
            exchange.answer(self._refused(refusal), refusal)

    def _show(self) -> Page | Redirect:
        exchange = self._exchange
        if exchange.visitor and exchange.req.query_string == TOO_LONG:
            raise invalid("query", "What you entered is too long. Shorten it.")
        if exchange.visitor and exchange.req.query_string.endswith(signing_in.UNSENT):
            token, path = exchange.session_token, exchange.page_path
            self._form = refilled(
                self._transact(lambda tx: unsent_forms.fields_for(tx, token, path))
            )
        return self._transact(partial(self._run, self._route.handle))

    def _submit(self) -> Answer:
        exchange, token = self._exchange, self._exchange.session_token
        # Nobody's upload is read before they are known.
        if not (exchange.visitor or self._transact(lambda tx: sessions.is_remembered(tx, token))):
            return exchange.prepare(signing_in.send_to_sign_in(exchange))
        self._form = read_form(exchange.req, self._route.limit_bytes)
        exchange.refuse_forgery(self._form)

        def act(tx: Transaction) -> Answer:
            if turned_away := self._turn_away(tx):
                raise _Stale(turned_away)
            return exchange.prepare(self._run(self._route.handle, tx))

        try:
            if exchange.visitor is None:  # Not even the kept answer to a repeat is theirs.
                raise _Stale(signing_in.send_to_sign_in(exchange))
            return self._transact(lambda tx: answer_once(tx, exchange, self._form, act))
        except _Stale as stale:
            typed = self._form.typed()
            self._transact(lambda tx: unsent_forms.keep(tx, token, exchange.page_path, typed))
            return exchange.prepare(stale.redirect)

    def _refused(self, refusal: Refusal) -> Page | Redirect:
        """The page that the form is on, with what was typed. If there is none, it raises."""
        route, form = self._route, refusal.form if isinstance(refusal, TooLarge) else self._form
        self._form = refilled(form.typed())
        back = route.handle if refusal.details.get("field") == "query" else route.back
        page = None
        with suppress(Refusal):
            page = self._transact(partial(self._run, back)) if back else None
        if page is None:
            raise refusal
        status = failure_answer(refusal).status
        return page._replace(status=status) if isinstance(page, Page) else page

    def _run(self, handle: Handler, tx: Transaction) -> Page | Redirect:
        exchange = self._exchange
        if turned_away := self._turn_away(tx):
            return turned_away
        assert exchange.visitor
        query = read_query(exchange.req)
        return handle(
            tx, Visit(exchange.engine, exchange.visitor, self._address.fields, query, self._form)
        )

    def _turn_away(self, tx: Transaction) -> Redirect | None:
        exchange = self._exchange
        # Read again here, so that a write loses the race with a revocation.
        exchange.visitor = _visitor(exchange, tx)
        if exchange.visitor is None:
            return signing_in.send_to_sign_in(exchange)
        if self._route.fresh and not exchange.visitor.is_fresh_member(tx.now_ms):
            return signing_in.send_to_sign_in(exchange, _SIGN_IN_AFRESH)
        return None


class _Stale(Exception):
    """The sign-in will not do. It ends the transaction, so no answer is kept for a repeat."""

    def __init__(self, redirect: Redirect) -> None:
        self.redirect = redirect


def _visitor(exchange: Exchange, tx: Transaction) -> Visitor | None:
    return sessions.visitor_of(tx, exchange.session_token)
