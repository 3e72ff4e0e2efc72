"""Signing in to the console. Links and sessions are stored under their digests, and expire."""

from typing import NamedTuple

from agentcron.core.agents.authority import MEMBERS, Member
from agentcron.core.console.visitors import Visitor
from agentcron.core.errors import Refusal, invalid_state
from agentcron.core.identifiers import digest, new_token
from agentcron.core.instants import HOUR_MS, MINUTE_MS
from agentcron.core.jobs import credentials
from agentcron.core.jobs.management import job_of_token
from agentcron.core.jobs.repository import find_job
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

CONSOLE_PATH = "/console"
SIGN_IN_PATH = "/sign-in"
LINK_KIND = "act_ll"
SESSION_KIND = "act_cs"
LINK_LIFETIME_MINUTES = 15
SESSION_LIFETIME_MS = 12 * HOUR_MS


class LoginLink(Stored):
    expires_at_ms: int
    member_id: str | None
    """None for the operator."""


class Session(Stored):
    """A member's, a job owner's, or with neither the operator's."""

    signed_in_at_ms: int
    expires_at_ms: int
    member_id: str | None = None
    job_id: str | None = None
    token_digest: str | None = None
    """Of the management token that was pasted. The session ends when that token does."""


class IssuedLink(NamedTuple):
    url: str
    expires_at_ms: int


LOGIN_LINKS = Table("login-links", LoginLink, expiry=lambda link: link.expires_at_ms)
SESSIONS = Table("console-sessions", Session, expiry=lambda session: session.expires_at_ms)


def issue_link(tx: Transaction, member: Member | None) -> IssuedLink:
    """For the operator, if there is no member."""
    if member and not member.active:
        raise invalid_state(f"{member.name!r} is revoked. Run `agentcron admin member restore`.")
    if not tx.link(""):
        raise invalid_state(
            "The console's address is not known yet. Start the service once, or set "
            "AGENTCRON_PUBLIC_URL."
        )
    token = new_token(LINK_KIND, tx.random)
    link = LoginLink(tx.now_ms + LINK_LIFETIME_MINUTES * MINUTE_MS, member.id if member else None)
    tx.put(LOGIN_LINKS, digest(token), link)
    return IssuedLink(tx.link(f"{CONSOLE_PATH}{SIGN_IN_PATH}?token={token}"), link.expires_at_ms)


def invited_by(tx: Transaction, link_token: str) -> Visitor:
    """Who the link would sign in. Asking does not spend it."""
    link = tx.get(LOGIN_LINKS, digest(link_token))
    visitor = _visitor(tx, Session(tx.now_ms, link.expires_at_ms, link.member_id)) if link else None
    if visitor is None:
        raise Refusal(
            "unauthorized",
            f"That link has been used, is over {LINK_LIFETIME_MINUTES} minutes old, or was not "
            "copied whole. Ask for a new one.",
        )
    return visitor


def sign_in(tx: Transaction, token: str) -> str:
    """Takes a link's token, which it spends, or a management token. Returns the session's."""
    session = Session(tx.now_ms, tx.now_ms + SESSION_LIFETIME_MS)
    if token.startswith(LINK_KIND):
        member = invited_by(tx, token).member
        session.member_id = member.id if member else None
        tx.delete(LOGIN_LINKS, digest(token))
    elif job := job_of_token(tx, token):
        session.job_id, session.token_digest = job.id, digest(token)
    else:
        raise Refusal(
            "unauthorized",
            "That is neither a sign-in link nor a job's current management token, which starts "
            "with act_mt_. An API key or a signing secret does not sign you in.",
        )
    session_token = new_token(SESSION_KIND, tx.random)
    tx.put(SESSIONS, digest(session_token), session)
    return session_token


def sign_out(tx: Transaction, session_token: str) -> None:
    if tx.get(SESSIONS, digest(session_token)):
        tx.delete(SESSIONS, digest(session_token))


def visitor_of(tx: Transaction, session_token: str) -> Visitor | None:
    session = tx.get(SESSIONS, digest(session_token))
    return _visitor(tx, session) if session else None


def _visitor(tx: Transaction, session: Session) -> Visitor | None:
    if session.member_id is not None:
        member = tx.get(MEMBERS, session.member_id)
        return Visitor(session.signed_in_at_ms, member) if member and member.active else None
    if session.job_id is not None:
        job = find_job(tx, session.job_id)
        tokens = credentials.live(job.tokens, tx.now_ms) if job else []
        if all(token.stored != session.token_digest for token in tokens):
            return None
    return Visitor(session.signed_in_at_ms, job_id=session.job_id)
