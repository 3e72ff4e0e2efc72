"""Signing in to the console. Links and sessions are stored under their digests, and expire."""

from typing import NamedTuple

from agentcron.core.access.authority import MEMBERS, Member
from agentcron.core.base.errors import Refusal, invalid_state
from agentcron.core.base.identifiers import digest, new_token
from agentcron.core.base.instants import DAY_MS, HOUR_MS, MINUTE_MS
from agentcron.core.console.visitors import Visitor
from agentcron.core.jobs import credentials
from agentcron.core.jobs.job_repository import find_job
from agentcron.core.management.managing import job_of_token
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

SIGN_IN_PATH = "/sign-in"
LINK_KIND = "act_ll"
SESSION_KIND = "act_cs"
LINK_LIFETIME_MINUTES = 15
SESSION_LIFETIME_MS = 12 * HOUR_MS
REMEMBERED_MS = 4 * DAY_MS
"""Until then, a session that has ended opens nothing, but tells whose form a browser sends."""


class LoginLink(Stored):
    digest: str
    expires_at_ms: int
    member_id: str | None
    """None for the operator."""


class Session(Stored):
    """A signed-in browser: a member's, a job owner's, or with neither the operator's."""

    digest: str
    signed_in_at_ms: int
    expires_at_ms: int
    member_id: str | None = None
    job_id: str | None = None
    token_digest: str | None = None
    """Of the management token that was pasted. The session ends when that token does."""

    def is_open(self, now_ms: int) -> bool:
        return now_ms < self.signed_in_at_ms + SESSION_LIFETIME_MS


class IssuedLink(NamedTuple):
    url: str
    expires_at_ms: int


class Ended(NamedTuple):
    sessions: int
    links: int


LOGIN_LINKS = Table("login-links", LoginLink, expiry=lambda link: link.expires_at_ms)
SESSIONS = Table("console-sessions", Session, expiry=lambda session: session.expires_at_ms)


def issue_link(tx: Transaction, member: Member | None) -> IssuedLink:
    """Make a sign-in link for the member or, with None, for the operator."""
    if member and not member.active:
        raise invalid_state(f"{member.name!r} is revoked. Run `agentcron admin member restore`.")
    if not tx.link(""):
        raise invalid_state(
            "The console's address is not known yet. Start the service once, or set "
            "AGENTCRON_PUBLIC_URL."
        )
    token = new_token(LINK_KIND, tx.random)
    expires_at_ms = tx.now_ms + LINK_LIFETIME_MINUTES * MINUTE_MS
    link = LoginLink(digest(token), expires_at_ms, member.id if member else None)
    tx.put(LOGIN_LINKS, link.digest, link)
    return IssuedLink(tx.link(f"{CONSOLE_PATH}{SIGN_IN_PATH}?token={token}"), link.expires_at_ms)


def invited_by(tx: Transaction, link_token: str) -> Visitor:
    """Who the link would sign in. Asking does not spend it."""
    link = tx.get(LOGIN_LINKS, digest(link_token))
    visitor = _invited(tx, link.member_id, tx.now_ms) if link else None
    if visitor is None:
        raise Refusal(
            "unauthorized",
            f"That link has been used, is over {LINK_LIFETIME_MINUTES} minutes old, or was not "
            "copied whole. Ask for a new one.",
        )
    return visitor


def sign_in(tx: Transaction, token: str) -> str:
    """Start a session from a link's token or a management token, and return its own token."""
    session_token = new_token(SESSION_KIND, tx.random)
    session = Session(digest(session_token), tx.now_ms, tx.now_ms + REMEMBERED_MS)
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
    tx.put(SESSIONS, session.digest, session)
    return session_token


def sign_out(tx: Transaction, session_token: str) -> None:
    if tx.get(SESSIONS, digest(session_token)):
        tx.delete(SESSIONS, digest(session_token))


def sign_out_everywhere(tx: Transaction, member: Member | None) -> Ended:
    """Ends a member's sessions and unspent links, or with None the operator's."""
    member_id = member.id if member else None
    # Links first, and as conditions: one that is spent meanwhile cannot leave a session behind.
    links = [
        link
        for link in tx.scan(LOGIN_LINKS)
        if link.member_id == member_id and tx.get(LOGIN_LINKS, link.digest)
    ]
    sessions = [it for it in tx.scan(SESSIONS) if (it.member_id, it.job_id) == (member_id, None)]
    for link in links:
        tx.delete(LOGIN_LINKS, link.digest)
    for session in sessions:
        tx.delete(SESSIONS, session.digest)
    return Ended(sum(it.is_open(tx.now_ms) for it in sessions), len(links))


def is_remembered(tx: Transaction, session_token: str) -> bool:
    return tx.get(SESSIONS, digest(session_token)) is not None


def visitor_of(tx: Transaction, session_token: str) -> Visitor | None:
    session = tx.get(SESSIONS, digest(session_token))
    if session is None or not session.is_open(tx.now_ms):
        return None
    if session.job_id is None:
        return _invited(tx, session.member_id, session.signed_in_at_ms)
    job = find_job(tx, session.job_id)
    tokens = credentials.live(job.access.tokens, tx.now_ms) if job else []
    is_live = any(token.stored == session.token_digest for token in tokens)
    return Visitor(session.signed_in_at_ms, job_id=session.job_id) if is_live else None


def _invited(tx: Transaction, member_id: str | None, signed_in_at_ms: int) -> Visitor | None:
    if member_id is None:
        return Visitor(signed_in_at_ms)
    member = tx.get(MEMBERS, member_id)
    return Visitor(signed_in_at_ms, member) if member and member.active else None
