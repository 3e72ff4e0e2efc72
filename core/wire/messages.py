"""The requests that the worker makes. Each is prepared ahead, and stamped as it leaves."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from agentcron.core.base import json_text
from agentcron.core.base.instants import SECOND_MS, format_instant
from agentcron.core.wire import signing

USER_AGENT = "agentcron"
_COMMON_HEADERS = {"Content-Type": "application/json", "User-Agent": USER_AGENT}


class UrlVerification(TypedDict):
    type: Literal["url_verification"]
    job_id: str
    challenge: str
    verify_url: str


class BodySignature(TypedDict):
    version: Literal["v1"]
    timestamp: int
    delivery_id: str
    signatures: list[str]
    signature: str


class Previous(TypedDict):
    run_number: int
    status: str
    finished_at: str
    note: str | None


ChangeKind = Literal["feed", "json", "page", "text", "files"]


class FeedEntry(TypedDict):
    title: str
    link: str
    summary: str


class Change(TypedDict):
    """What a watch found. It is a third party's text."""

    kind: ChangeKind
    text: str
    truncated: bool
    entries: NotRequired[list[FeedEntry]]
    value: NotRequired[Any]


class Trigger(TypedDict):
    """The body that a webhook or a handler receives."""

    type: Literal["trigger"]
    job_id: str
    delivery_id: str
    attempt: int
    scheduled_at: str
    sent_at: str
    run_number: int
    catchup: NotRequired[bool]
    missed_count: NotRequired[int]
    previous: NotRequired[Previous]
    prompt: NotRequired[str]
    change: NotRequired[Change]
    complete_url: NotRequired[str]
    cronjob_signature: NotRequired[BodySignature]
    payload: dict[str, Any]


@dataclass(slots=True)
class ChallengeMessage:
    job_id: str
    challenge: str = field(repr=False)
    verify_url: str

    def stamp(self, now_ms: int) -> tuple[dict[str, str], bytes]:
        headers = {"X-Cronjob-Event": "url_verification", "X-Cronjob-Job-Id": self.job_id}
        body: UrlVerification = {
            "type": "url_verification",
            "job_id": self.job_id,
            "challenge": self.challenge,
            "verify_url": self.verify_url,
        }
        return _COMMON_HEADERS | headers, msgspec.json.encode(body)


@dataclass(slots=True)
class CheckMessage:
    """A watch's GET. It goes to a third party, and so says nothing of the job."""

    job_id: str

    def stamp(self, now_ms: int) -> tuple[dict[str, str], bytes]:
        return {"Accept": "application/json, */*;q=0.1", "User-Agent": USER_AGENT}, b""


@dataclass(slots=True)
class PlainMessage:
    """A request in its receiver's own form, with nothing of ours added."""

    job_id: str
    body: bytes = field(repr=False)

    def stamp(self, now_ms: int) -> tuple[dict[str, str], bytes]:
        return {}, self.body


@dataclass(slots=True)
class TriggerMessage:
    job_id: str
    delivery_id: str
    attempt: int
    scheduled_at_ms: int
    run_number: int
    optional_fields: dict[str, Any]
    payload_json: str
    secrets: list[str] = field(repr=False)
    """Newest first."""
    signature_in_body: bool

    def stamp(self, now_ms: int) -> tuple[dict[str, str], bytes]:
        timestamp = now_ms // SECOND_MS
        fields = {
            "type": "trigger",
            "job_id": self.job_id,
            "delivery_id": self.delivery_id,
            "attempt": self.attempt,
            "scheduled_at": format_instant(self.scheduled_at_ms),
            "sent_at": format_instant(now_ms),
            "run_number": self.run_number,
            **self.optional_fields,
        }
        if self.signature_in_body:
            fields["cronjob_signature"] = self._body_signature(timestamp, fields)
        # Last, because some receivers cut long bodies.
        fields["payload"] = msgspec.Raw(self.payload_json)
        body = msgspec.json.encode(fields)
        return self._headers(timestamp, body), body

    def _headers(self, timestamp: int, body: bytes) -> dict[str, str]:
        signed = timestamp, self.delivery_id, body
        return {
            **_COMMON_HEADERS,
            "X-Cronjob-Event": "trigger",
            "X-Cronjob-Job-Id": self.job_id,
            "X-Cronjob-Delivery-Id": self.delivery_id,
            "X-Cronjob-Attempt": str(self.attempt),
            "X-Cronjob-Scheduled-At": format_instant(self.scheduled_at_ms),
            "X-Cronjob-Timestamp": str(timestamp),
            "X-Cronjob-Signature": ", ".join(
                [f"v1={signing.header_signature(secret, *signed)}" for secret in self.secrets]
            ),
            "webhook-id": self.delivery_id,
            "webhook-timestamp": str(timestamp),
            "webhook-signature": " ".join(
                [f"v1,{signing.standard_webhooks_signature(key, *signed)}" for key in self.secrets]
            ),
        }

    def _body_signature(self, timestamp: int, fields: dict[str, Any]) -> BodySignature:
        canonical = json_text.canonical({**fields, "payload": json.loads(self.payload_json)})
        signatures = [
            signing.body_signature(secret, timestamp, self.delivery_id, canonical)
            for secret in self.secrets
        ]
        return {
            "version": "v1",
            "timestamp": timestamp,
            "delivery_id": self.delivery_id,
            "signatures": signatures,
            "signature": signatures[0],
        }
