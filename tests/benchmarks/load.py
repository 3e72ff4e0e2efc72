"""What falls due, and what arrived."""

import statistics
from dataclasses import dataclass
from typing import NamedTuple

from agentcron.adapters.clock import START_OF_2027_MS
from agentcron.core.wire.messages import TriggerMessage

# The top of an hour. Each sender's wall clock is shifted to just before it.
INSTANT_MS = START_OF_2027_MS
HOURLY = "0 * * * *"
PAYLOAD_JSON = '{"task":"check the inbox"}'


class Due(NamedTuple):
    """An hourly cron job or, with `after_ms`, a one-time job that long after the instant."""

    url: str
    after_ms: int = 0

    @property
    def path(self):
        return "/" + self.url.split("/", 3)[3]


def burst_of(count, urls):
    """Each job has a path of its own, by which its arrival is known."""
    return tuple(Due(f"{urls[n % len(urls)]}/{n}") for n in range(count))


def trigger(number, after_ms):
    """What a worker would send, for the senders that have no job of ours to make it from."""
    ulid = f"{number:026}"
    return TriggerMessage(
        job_id=f"job_{ulid}",
        delivery_id=f"dlv_{ulid}",
        attempt=1,
        scheduled_at_ms=INSTANT_MS + after_ms,
        run_number=1,
        optional_fields={},
        payload_json=PAYLOAD_JSON,
        secrets=[f"acs_{number:048}"],
        signature_in_body=False,
    )


@dataclass
class Delays:
    """From each job's instant to its arrival, shortest first."""

    all_ms: list[float]

    @classmethod
    def of(cls, load, arrivals, clock_offset_ms):
        """Fails unless every job arrived exactly once, and none early."""
        due_ms = {due.path: INSTANT_MS + due.after_ms - clock_offset_ms for due in load}
        paths = {arrival.path for arrival in arrivals}
        assert paths == due_ms.keys(), f"{len(due_ms.keys() - paths)} of {len(load)} never arrived"
        assert len(arrivals) == len(load), f"{len(arrivals) - len(load)} arrived again"
        assert len({one.delivery_id for one in arrivals}) == len(load), "a delivery id was shared"
        delays_ms = sorted(arrival.at_ms - due_ms[arrival.path] for arrival in arrivals)
        assert delays_ms[0] >= 0, f"one arrived {-delays_ms[0]} ms early"
        return cls(delays_ms)

    @property
    def last_ms(self):
        return self.all_ms[-1]

    @property
    def median_ms(self):
        return statistics.median(self.all_ms)

    @property
    def per_sec(self):
        return len(self.all_ms) / self.last_ms * 1000

    def __str__(self):
        return f"{self.last_ms / 1000:.2f} s (median {self.median_ms / 1000:.2f} s)"
