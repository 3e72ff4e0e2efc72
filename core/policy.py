"""What an operator may tune."""

from dataclasses import dataclass, field

from agentcron.core.base.instants import DAY_MS
from agentcron.core.wire.addresses import AddressGuard

USUAL_RETENTION_DAYS = 30
MAX_RETENTION_DAYS = 3650


@dataclass(frozen=True)
class Policy:
    guard: AddressGuard = field(default_factory=AddressGuard)
    registration_token: str | None = field(default=None, repr=False)
    metrics_token: str | None = field(default=None, repr=False)
    creates_per_minute: int = 60
    pending_per_host: int = 50
    sends_per_host: int | None = None
    """A firm limit. With none, `worker/lanes.py` chooses."""
    stale_after_sec: int = 30
    late_threshold_ms: int = 30_000
    allowed_misses: int = 0
    configuration_enabled: bool = False
    admission_enabled: bool = False
    requests_per_minute: int = 600
    receipt_retention_sec: int = 86_400
    max_schedules: int = 100
    max_enabled_schedules: int = 50
    max_runs_per_day: int = 2880
    timer_lead_sec: int = 5
    max_commands: int = 4
    alerts_enabled: bool = False
    retention_days: int = USUAL_RETENTION_DAYS
    """How long a run and its result are kept, from when it ends."""

    @property
    def retention_ms(self) -> int:
        return self.retention_days * DAY_MS
