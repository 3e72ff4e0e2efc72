"""Sending a request to one origin, and deciding whether it may be sent again."""

import random
import re
import time
from collections.abc import Mapping
from datetime import date, datetime
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, LocationParseError, SSLError

from agentcron.core.base import json_text
from agentcron.entrypoints.client.errors import ApiError, NoAnswer, api_error

FIRST_BACKOFF_SEC = 0.25
_PASSING_STATUSES = (502, 503, 504)


class Reply(NamedTuple):
    body: Any
    etag: str | None


class Connection:
    def __init__(self, base_url: str, timeout_sec: float, retries: int, max_wait_sec: float):
        self.base_url = _checked_url(base_url)
        self._timeout_sec = timeout_sec
        self._retries = retries
        self._max_wait_sec = max_wait_sec
        self._pool = urllib3.PoolManager(retries=False, maxsize=10)

    def close(self) -> None:
        self._pool.clear()

    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        repeatable: bool,
        held_sec: int = 0,
    ) -> Reply:
        """Unless `repeatable`, it is sent again only when it surely had no effect.

        `held_sec` is how long the service was asked to wait, which the timeout does not count.
        """
        given = {
            name: _iso(value) if isinstance(value, datetime) else value
            for name, value in (query or {}).items()
            if value is not None
        }
        url = self.base_url + path + (f"?{urlencode(given, doseq=True)}" if given else "")
        content = None if body is None else _encode(body)
        headers = {"Content-Type": "application/json", **headers} if content else headers
        was_sent = False
        for retries_made in count():
            try:
                return self._send_once(method, url, headers, content, held_sec)
            except NoAnswer as error:
                was_sent = error.may_have_happened = was_sent or error.may_have_happened
                if (was_sent and not repeatable) or retries_made >= self._retries:
                    raise
                wait_sec = self._backoff_sec(retries_made)
            except ApiError as error:
                wait_sec = error.details.get("retry_after_sec") or self._backoff_sec(retries_made)
                may_repeat = error.status == 429 or (repeatable and _is_passing(error))
                if not may_repeat or retries_made >= self._retries or wait_sec > self._max_wait_sec:
                    raise
                was_sent |= error.status != 429
            time.sleep(wait_sec)
        raise AssertionError("count() has no end")

    def _backoff_sec(self, retries_made: int) -> float:
        longest_sec = min(self._max_wait_sec, FIRST_BACKOFF_SEC * (1 << min(retries_made, 16)))
        return random.uniform(longest_sec / 2, longest_sec)

    def _send_once(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: bytes | None,
        held_sec: int,
    ) -> Reply:
        timeout = urllib3.Timeout(connect=self._timeout_sec, read=self._timeout_sec + held_sec)
        try:
            response = self._pool.request(
                method, url, content, headers=headers, redirect=False, timeout=timeout
            )
        except HTTPError as error:
            # A refused connection and an unknown host are kinds of ConnectTimeoutError.
            was_sent = not isinstance(error, ConnectTimeoutError)
            cause = error if isinstance(error, SSLError) else error.__cause__ or error.args[-1]
            raise NoAnswer(f"No answer from {self.base_url}: {cause}", was_sent) from None
        return read_reply(response)


def segment(identifier: str) -> str:
    """An id as one segment of a path, so that it cannot name another resource."""
    if not identifier.strip(". "):
        raise ValueError("An id cannot be blank.")
    return quote(identifier.strip(), safe="")


def header_value(value: str, name: str) -> str:
    """Checked here, since the error from http.client would quote it."""
    if not re.fullmatch(r"[ -~]+", value.strip()):
        raise ValueError(f"{name} must be one line of ASCII, and not blank. Copy it again.")
    return value.strip()


def bearer(token: str, name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {header_value(token, name)}"}


def _checked_url(base_url: str) -> str:
    problem = ValueError(
        "The service's URL must start with http:// or https:// and a host, as in "
        "http://127.0.0.1:8080, and have no password, query or fragment."
    )
    try:
        url = urllib3.util.parse_url(base_url.strip())
    except LocationParseError:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or url.auth or url.query or url.fragment:
        raise problem
    return url.url.rstrip("/?#")


def _iso(value: object) -> str:
    if not isinstance(value, date):
        raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
    return value.isoformat()


def _is_passing(error: ApiError) -> bool:
    """The gate is a 503 too, but only the operator opens it."""
    return error.status in _PASSING_STATUSES and error.code != "configuration_unavailable"


def read_reply(response: urllib3.BaseHTTPResponse) -> Reply:
    status = response.status
    try:
        body = json_text.loads(response.data.decode())
    except ValueError:
        body = None
    if status == 204 or (200 <= status < 300 and isinstance(body, dict)):
        return Reply(body, response.headers.get("ETag"))
    retry_after = response.headers.get("Retry-After", "")
    details = {"retry_after_sec": int(retry_after)} if retry_after.isdecimal() else {}
    if status >= 400 and isinstance(body, dict) and {"error", "message"} <= body.keys():
        code, message = str(body.pop("error")), str(body.pop("message"))
        raise api_error(code, message, status, body | details)
    what = "a redirect, which is never followed" if 300 <= status < 400 else "not the API's"
    message = f"The answer was {what}. Check the service's URL, and any proxy in front of it."
    raise api_error("unexpected_response", message, status, details)


def _encode(body: object) -> bytes:
    """As UTF-8, since escapes would triple a long charter. Half a pair stays an escape."""
    text = json_text.dumps(body, default=_iso, ensure_ascii=False)
    return text.encode(errors="backslashreplace")
