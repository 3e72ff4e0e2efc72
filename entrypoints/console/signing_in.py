"""Signing in and out. These are the only pages that need no session."""

import re
from contextlib import suppress

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.console import sessions, unsent_forms
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.exchange import Answer, Exchange
from agentcron.entrypoints.console.forms import Fields, read_form, read_query
from agentcron.entrypoints.console.pages import FORM_LIMIT_BYTES, Page, Redirect, Visit
from agentcron.entrypoints.console.routing import Router
from agentcron.entrypoints.console.submissions import answer_once

RETURN_WITHIN_SEC = unsent_forms.KEPT_MS // SECOND_MS
UNSENT = "unsent=1"
"""It ends the address of a page whose form was sent with a stale sign-in."""

_NOT_DONE = "What you sent before signing in was not done. Check it, and send it again."

# People paste a whole link, a header or a line of JSON, with whatever surrounds the token.
_TOKEN = re.compile(r"act_(?:ll|mt)_[A-Za-z0-9]+")


def send_to_sign_in(exchange: Exchange, reason: str = "") -> Redirect:
    """Redirect to the sign-in page.

    A cookie remembers the page, as the sign-in link may well open in another tab.
    """
    query = exchange.req.query_string
    if exchange.req.method == "POST":
        query = f"{query}&{UNSENT}".lstrip("&")
        reason = f"That was not done. {reason or 'Your sign-in has ended.'}"
    exchange.set_cookie("next", exchange.page_path + (query and f"?{query}"), RETURN_WITHIN_SEC)
    return Redirect(sessions.SIGN_IN_PATH, reason)


def show_sign_in(exchange: Exchange) -> None:
    """Show the sign-in page.

    Chat apps and mail scanners fetch links, so it takes a button to spend one.
    """
    if not (token := _token_in(read_query(exchange.req).text("token"))):
        return exchange.answer(Page("sign_in.html"))
    try:
        invited = exchange.engine.transact(lambda tx: sessions.invited_by(tx, token))
    except Refusal as refusal:
        return exchange.answer(Page("sign_in.html", status=403), refusal)
    return exchange.answer(Page("sign_in_link.html", {"invited": invited, "token": token}))


def sign_in(router: Router, exchange: Exchange) -> None:
    def replace_session(tx: Transaction) -> Answer:
        exchange.refuse_forgery(form)
        sessions.sign_out(tx, exchange.session_token)
        session_token = sessions.sign_in(tx, _token_in(form.text("token")))
        unsent_forms.hand_over(tx, exchange.session_token, session_token)
        onward = exchange.prepare(_onward(tx, router, exchange, session_token))
        return onward._replace(session_token=session_token)

    form = read_form(exchange.req, FORM_LIMIT_BYTES)
    try:
        answer = exchange.engine.transact(
            lambda tx: answer_once(tx, exchange, form, replace_session)
        )
        # A repeat comes with the cookie that the form was made for, or already with the new one.
        if answer.session_token != exchange.session_token:
            exchange.refuse_forgery(form)
    except Refusal as refusal:
        return exchange.answer(Page("sign_in.html", status=403), refusal)
    exchange.take_cookie("next")
    return exchange.send(answer)


def sign_out(exchange: Exchange) -> None:
    def end_session(tx: Transaction) -> None:
        # A repeat may come with no cookie, or a new one. It has no session left to guard.
        # A tab that was opened under an earlier sign-in has an old token, and means it no less.
        if sessions.visitor_of(tx, exchange.session_token) and not exchange.is_from_own_page:
            exchange.refuse_forgery(form)
        sessions.sign_out(tx, exchange.session_token)

    exchange.refuse_foreign_origin()
    form = read_form(exchange.req, FORM_LIMIT_BYTES)
    exchange.engine.transact(end_session)
    exchange.take_cookie("session")
    exchange.answer(Redirect(sessions.SIGN_IN_PATH, "You are signed out."))


def _onward(tx: Transaction, router: Router, exchange: Exchange, session_token: str) -> Redirect:
    """Back to the page that asked for a sign-in, unless it was someone else's."""
    wanted = "/" + exchange.cookie("next").lstrip("/")
    visitor = sessions.visitor_of(tx, session_token)
    address = router.find(wanted.partition("?")[0])
    route = address.routes.get("GET") if address else None
    notice = _NOT_DONE if wanted.endswith(UNSENT) else ""
    if address and route and visitor and (visitor.member or not route.fresh):
        visit = Visit(exchange.engine, visitor, address.fields, Fields(), Fields())
        with suppress(Refusal):
            route.handle(exchange.engine.begin(tx.now_ms), visit)
            return Redirect(wanted, notice)
    return Redirect("/")


def _token_in(pasted: str) -> str:
    found = _TOKEN.search(pasted)
    return found[0] if found else ""
