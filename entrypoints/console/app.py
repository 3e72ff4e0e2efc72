"""What every request under /console goes through, in this order:

the session (a redirect), the route (404, 405), the form and its CSRF token (413, 403), the kept
answer if the form is a repeat, a fresh sign-in if the route asks for one, and only then the page.
"""

from functools import partial
from typing import Any

import falcon
from falcon.routing import CompiledRouter

from agentcron.core.base.errors import Refusal
from agentcron.core.console import sessions
from agentcron.core.console.visitors import FRESH_FOR_MINUTES, Visitor
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console import signing_in
from agentcron.entrypoints.console.catalog import ROUTES
from agentcron.entrypoints.console.exchange import Answer, Exchange
from agentcron.entrypoints.console.forms import Fields, read_form, read_query
from agentcron.entrypoints.console.pages import Handler, Page, Redirect, Route, Visit
from agentcron.entrypoints.console.rendering import static_files
from agentcron.entrypoints.console.submissions import answer_once
from agentcron.entrypoints.operations.failures import failure_answer

_OPEN_TO_ALL = {
    ("GET", sessions.SIGN_IN_PATH): signing_in.show_sign_in,
    ("POST", sessions.SIGN_IN_PATH): signing_in.sign_in,
    ("POST", "/sign-out"): signing_in.sign_out,
}
_SIGN_IN_AFRESH = (
    f"That page is for a member who signed in within the last {FRESH_FOR_MINUTES} minutes. "
    "Use a new link."
)


class Console:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._router = CompiledRouter()
        self._routes: dict[str, dict[str, Route]] = {}
        for route in ROUTES:
            self._routes.setdefault(route.path, {})[route.method] = route
        for path in self._routes:
            self._router.add_route(path, object())

    def respond(self, req: falcon.Request, resp: falcon.Response, **_: Any) -> None:
        exchange = Exchange(self._engine, req, resp)
        method = "GET" if req.method == "HEAD" else req.method
        try:
            if method == "GET" and (file := static_files().get(exchange.path)):
                resp.data, resp.content_type = file.content, file.media_type
                resp.set_header("Cache-Control", "max-age=31536000, immutable")
            elif serve := _OPEN_TO_ALL.get((method, exchange.path)):
                serve(exchange)
            else:
                self._serve_page(exchange, method)
        except Exception as error:
            failure = failure_answer(error)
            context = {"status": failure.status, "message": failure.body["message"]}
            exchange.answer(Page("failure.html", context, failure.status))

    def _serve_page(self, exchange: Exchange, method: str) -> None:
        engine = self._engine
        # Nobody's upload is read before they are known.
        exchange.visitor = engine.transact(partial(_visitor, exchange))
        if exchange.visitor is None:
            is_page = self._router.find(exchange.path) is not None
            return exchange.answer(
                signing_in.send_to_sign_in(exchange) if is_page else Redirect(sessions.SIGN_IN_PATH)
            )
        route, path = self._find(exchange, method)
        query = read_query(exchange.req)
        form = read_form(exchange.req, route.limit_bytes) if method == "POST" else Fields()
        if method == "POST":
            exchange.refuse_forgery(form)

        def run(handle: Handler, tx: Transaction) -> Page | Redirect:
            # Read again here, so that a write loses the race with a revocation.
            if turned_away := _turn_away(exchange, route, tx):
                return turned_away
            assert exchange.visitor
            return handle(tx, Visit(engine, exchange.visitor, path, query, form))

        def serve(tx: Transaction) -> Answer:
            return exchange.prepare(run(route.handle, tx))

        try:
            if method == "POST":
                answer = engine.transact(lambda tx: answer_once(tx, exchange, form, serve))
                return exchange.send(answer)
            return exchange.answer(engine.transact(partial(run, route.handle)))
        except Refusal as refusal:
            if route.back is None:
                raise
            page = engine.transact(partial(run, route.back))
            if isinstance(page, Page):
                page = page._replace(status=failure_answer(refusal).status)
            return exchange.answer(page, refusal)

    def _find(self, exchange: Exchange, method: str) -> tuple[Route, dict[str, str]]:
        if (found := self._router.find(exchange.path)) is None:
            raise Refusal("not_found", "There is no such page.")
        *_, path_fields, template = found
        by_method = self._routes[template or ""]
        if method not in by_method:
            exchange.resp.set_header("Allow", ", ".join(by_method))
            raise Refusal("method_not_allowed", "That address cannot be used in this way.")
        return by_method[method], path_fields


def _visitor(exchange: Exchange, tx: Transaction) -> Visitor | None:
    return sessions.visitor_of(tx, exchange.session_token)


def _turn_away(exchange: Exchange, route: Route, tx: Transaction) -> Redirect | None:
    exchange.visitor = _visitor(exchange, tx)
    if exchange.visitor is None:
        return signing_in.send_to_sign_in(exchange)
    if route.fresh and not exchange.visitor.is_fresh_member(tx.now_ms):
        return signing_in.send_to_sign_in(exchange, _SIGN_IN_AFRESH)
    return None
