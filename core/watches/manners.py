"""A polite client: it asks only for what is new, waits when told to, and follows few redirects."""

import re
from dataclasses import replace
from urllib.parse import urljoin

from agentcron.core.base.errors import Refusal
from agentcron.core.base.instants import DAY_MS, format_instant
from agentcron.core.delivery.interfaces import Call
from agentcron.core.delivery.retries import retry_after_ms
from agentcron.core.jobs.endpoints import lane_of
from agentcron.core.jobs.watch_state import Check, Seen, Watch
from agentcron.core.ports.cipher import Sealed
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.messages import PlainMessage
from agentcron.core.wire.urls import MAX_URL_CHARS, parse_url

MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
_VALIDATOR = re.compile("[ -~]{1,512}")
_HARMLESS_HEADERS = ("accept", "accept-encoding", "user-agent")


def guarded_lane(tx: Transaction, url: str) -> str:
    try:
        return lane_of(tx, tx.policy.guard.check_url(url))
    except Refusal as refusal:
        raise Refusal("ssrf_blocked", refusal.message) from None


def etag_of(tx: Transaction, reply: Reply) -> Sealed | None:
    return _sealed_validator(tx, reply.headers.get("etag", ""))


def last_modified_of(tx: Transaction, reply: Reply) -> Sealed | None:
    """None if it is this very second, within which the source could change again."""
    text = reply.headers.get("last-modified", "")
    return None if text == reply.headers.get("date") else _sealed_validator(tx, text)


def ask_only_if_changed(tx: Transaction, action: Call, seen: Seen) -> None:
    if seen.etag:
        action.headers["If-None-Match"] = tx.cipher.unseal(seen.etag)
    elif seen.last_modified:
        action.headers["If-Modified-Since"] = tx.cipher.unseal(seen.last_modified)


def note_retry_after(tx: Transaction, watch: Watch, reply: Reply) -> None:
    if (wait_ms := retry_after_ms(reply.headers.get("retry-after", ""), tx.now_ms)) > 0:
        watch.left_alone_until_ms = tx.now_ms + min(wait_ms, DAY_MS)


def require_welcome(tx: Transaction, watch: Watch) -> None:
    until_ms = watch.left_alone_until_ms
    if until_ms and 0 < until_ms - tx.now_ms <= DAY_MS:  # More dates from a clock that was ahead.
        raise Refusal("retry_after", f"It asked to be left alone until {format_instant(until_ms)}.")


def note_redirect(tx: Transaction, check: Check, reply: Reply) -> bool:
    """Whether the reply is a redirect, for the check's next request to follow."""
    if reply.status not in REDIRECTS or "location" not in reply.headers:
        return False
    if len(check.redirects) == MAX_REDIRECTS:
        raise Refusal("too_many_redirects", f"It redirects over {MAX_REDIRECTS} times.")
    check.redirects.append(tx.cipher.seal(reply.headers["location"][: MAX_URL_CHARS + 1]))
    return True


def redirected(tx: Transaction, check: Check, action: Call) -> Call:
    """The request as its redirects have left it. Only its own origin gets credentials or trust."""
    if check.redirects and action.method != "GET":
        raise Refusal("redirected", "Only a GET follows a redirect. Give the target the new URL.")
    for location in map(tx.cipher.unseal, check.redirects):
        try:
            url = urljoin(action.url, location.strip())
            is_same_origin = parse_url(url).origin == parse_url(action.url).origin
        except (ValueError, Refusal):
            raise Refusal("redirected", "It redirects to something that is no URL.") from None
        action = replace(action, url=url)
        if not is_same_origin:
            action.headers = {
                name: text
                for name, text in action.headers.items()
                if name.lower() in _HARMLESS_HEADERS
            }
            action.message = PlainMessage(action.message.job_id, b"")
            action.lane, action.is_trusted = guarded_lane(tx, url), False
    return action


def _sealed_validator(tx: Transaction, text: str) -> Sealed | None:
    return tx.cipher.seal(text) if _VALIDATOR.fullmatch(text) else None
