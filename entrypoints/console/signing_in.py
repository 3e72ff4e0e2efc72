"""Signing in and out. These are the only pages that need no session."""

import re

from agentcron.core.console import sessions
from agentcron.core.errors import Refusal
from agentcron.core.instants import SECOND_MS
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.exchange import Exchange
from agentcron.entrypoints.console.forms import read_form, read_query
from agentcron.entrypoints.console.pages import FORM_LIMIT_BYTES, Page, Redirect

RETURN_WITHIN_SEC = 30 * 60

# People paste a whole link, a header or a line of JSON, with whatever surrounds the token.
_TOKEN = re.compile(r"act_(?:ll|mt)_[A-Za-z0-9]+")


def send_to_sign_in(exchange: Exchange, notice: str = "") -> Redirect:
    """A cookie remembers the page, as the sign-in link may well open in another tab."""
    if exchange.req.method == "GET":
        query = exchange.req.query_string
        exchange.set_cookie("next", exchange.path + (query and f"?{query}"), RETURN_WITHIN_SEC)
    return Redirect(sessions.SIGN_IN_PATH, notice)


def show_sign_in(exchange: Exchange) -> None:
    """Chat apps and mail scanners fetch links, so it takes a button to spend one."""
    if not (token := _token_in(read_query(exchange.req).text("token"))):
        return exchange.answer(Page("sign_in.html"))
    try:
        invited = exchange.engine.transact(lambda tx: sessions.invited_by(tx, token))
    except Refusal as refusal:
        return exchange.answer(Page("sign_in.html", status=403), refusal)
    return exchange.answer(Page("sign_in_link.html", {"invited": invited, "token": token}))


def sign_in(exchange: Exchange) -> None:
    def replace_session(tx: Transaction) -> str:
        sessions.sign_out(tx, exchange.session_token)
        return sessions.sign_in(tx, _token_in(form.text("token")))

    form = read_form(exchange.req, FORM_LIMIT_BYTES)
    try:
        exchange.refuse_forgery(form)
        session_token = exchange.engine.transact(replace_session)
    except Refusal as refusal:
        return exchange.answer(Page("sign_in.html", status=403), refusal)
    exchange.set_cookie("session", session_token, sessions.SESSION_LIFETIME_MS // SECOND_MS)
    return exchange.answer(Redirect("/" + exchange.take_cookie("next").lstrip("/")))


def sign_out(exchange: Exchange) -> None:
    exchange.refuse_forgery(read_form(exchange.req, FORM_LIMIT_BYTES))
    exchange.engine.transact(lambda tx: sessions.sign_out(tx, exchange.session_token))
    exchange.take_cookie("session")
    exchange.answer(Redirect(sessions.SIGN_IN_PATH, "You are signed out."))


def _token_in(pasted: str) -> str:
    found = _TOKEN.search(pasted)
    return found[0] if found else ""
