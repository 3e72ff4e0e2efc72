"""Where alerts may go, what they look like, and how they are retried."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_network

from agentcron.core.alerts.outbox import ALERTS, Alert, oldest_alerts, save_alert
from agentcron.core.base import json_text
from agentcron.core.base.instants import SECOND_MS
from agentcron.core.delivery import retries
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.ports.transport import Reply, Request
from agentcron.core.storage.transaction import Transaction
from agentcron.core.wire.addresses import AddressGuard
from agentcron.core.wire.messages import TriggerMessage

SETTINGS = DeliverySettings(retry_base_sec=2, retry_max_backoff_sec=300, timeout_ms=10_000)
LEASE_MS = 30 * SECOND_MS
"""Outlasts an attempt and the writes around it. After that, its sender is taken to have died."""
_LONGEST_HOLD_MS = 2 * SETTINGS.retry_max_backoff_sec * SECOND_MS
# These refuse the alert itself, which would block its queue. All else is the URL being down.
_REJECTED = (400, 413, 422)
_OPERATORS_NETWORKS = (
    "127.0.0.0/8",
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
    "::1/128",
    "fc00::/7",
)


def alert_guard(allow_networks: Sequence[IPv4Network | IPv6Network]) -> AddressGuard:
    """The address guard for the alert URL.

    The operator chose the URL, so it may be private without opening any network to jobs.
    """
    return AddressGuard([*map(ip_network, _OPERATORS_NETWORKS), *allow_networks])


@dataclass(frozen=True)
class Destination:
    url: str = field(repr=False)
    secret: str = field(repr=False)

    def request(self, alert: Alert, now_ms: int) -> Request:
        """The alert in the form of a trigger, so that whatever verifies those verifies this."""
        message = TriggerMessage(
            job_id="alerts",
            delivery_id=alert.id,
            attempt=alert.attempts,
            scheduled_at_ms=alert.raised_at_ms,
            run_number=0,
            optional_fields={"text": alert.text},
            payload_json=json_text.compact({"event": alert.event, **alert.details}),
            secrets=[self.secret],
            signature_in_body=False,
        )
        return Request(alert.id, self.url, *message.stamp(now_ms), SETTINGS.timeout_ms)


def take_next(tx: Transaction) -> Alert | None:
    """Take the next alert that is due to be sent, under a lease.

    Only the head of a queue is tried, so alerts keep their order and share one backoff.
    """
    for head in oldest_alerts(tx):
        alert = tx.get(ALERTS, head.id, head.queue)
        # A longer hold dates from before the clock was set back.
        if alert and not 0 < alert.held_until_ms - tx.now_ms <= _LONGEST_HOLD_MS:
            alert.attempts += 1
            alert.held_until_ms = tx.now_ms + LEASE_MS
            save_alert(tx, alert)
            return alert
    return None


def is_final(reply: Reply) -> bool:
    return retries.is_success(reply) or reply.status in _REJECTED


def record_reply(tx: Transaction, sent: Alert, reply: Reply) -> None:
    alert = tx.get(ALERTS, sent.id, sent.queue)
    if alert and is_final(reply):
        tx.delete(ALERTS, alert.id, alert.queue)
    elif alert and alert.attempts == sent.attempts:
        asked_ms = retries.retry_after_ms(reply.headers.get("retry-after", ""), tx.now_ms)
        wait_ms = retries.backoff_ms(SETTINGS, alert.attempts, asked_ms, tx.random)
        alert.held_until_ms, alert.last_failure = tx.now_ms + wait_ms, retries.result_code(reply)
        save_alert(tx, alert)
