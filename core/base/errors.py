"""Refusals: what a caller is told when a request cannot be carried out."""

import difflib
from collections.abc import Iterable


class Refusal(Exception):
    """A stable `code`, a `message` that says what to change, and details such as `field`."""

    def __init__(self, code: str, message: str, **details: str | int) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details


class CannotStart(Exception):
    """The settings or the store are unfit to serve from. The text says why and what to do."""


def invalid(field: str, message: str) -> Refusal:
    return Refusal("invalid_request", message, field=field)


def invalid_state(message: str) -> Refusal:
    return Refusal("invalid_state", message)


def rate_limited(message: str, *, wait_ms: int) -> Refusal:
    return Refusal("rate_limited", message, retry_after_sec=max(1, -(-wait_ms // 1000)))


def near_miss(word: str, choices: Iterable[str]) -> str:
    """A sentence to append that offers the closest choice, or nothing if none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[matches[0]]!r}?" if matches else ""
