"""Signing in and out. These are the only pages that need no session."""

import re

from agentcron.core.base.errors import Refusal
from agentcron.core.console import sessions
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.exchange import Answer, Exchange
from agentcron.entrypoints.console.forms import read_form, read_query
from agentcron.entrypoints.console.pages import FORM_LIMIT_BYTES, Page, Redirect
from agentcron.entrypoints.console.submissions import answer_once

RETURN_WITHIN_SEC = 30 * 60

# People paste a whole link, a header or a line of JSON, with whatever surrounds the token.
_TOKEN = re.compile(r"act_(?:ll|mt)_[A-Za-z0-9]+")


def send_to_sign_in(exchange: Exchange, notice: str = "") -> Redirect:
    """Redirect to the sign-in page.

    A cookie remembers the page, as the sign-in link may well open in another tab.
    """
    if exchange.req.method == "GET":
        query = exchange.req.query_string
        exchange.set_cookie("next", exchange.path + (query and f"?{query}"), RETURN_WITHIN_SEC)
    return Redirect(sessions.SIGN_IN_PATH, notice)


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


def sign_in(exchange: Exchange) -> None:
    def replace_session(tx: Transaction) -> Answer:
        exchange.refuse_forgery(form)
        sessions.sign_out(tx, exchange.session_token)
        session_token = sessions.sign_in(tx, _token_in(form.text("token")))
        onward = exchange.prepare(Redirect("/" + exchange.cookie("next").lstrip("/")))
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
        if sessions.visitor_of(tx, exchange.session_token):
            exchange.refuse_forgery(form)
        sessions.sign_out(tx, exchange.session_token)

    exchange.refuse_foreign_origin()
    form = read_form(exchange.req, FORM_LIMIT_BYTES)
    exchange.engine.transact(end_session)
    exchange.take_cookie("session")
    exchange.answer(Redirect(sessions.SIGN_IN_PATH, "You are signed out."))


def _token_in(pasted: str) -> str:
    found = _TOKEN.search(pasted)
    return found[0] if found else ""
