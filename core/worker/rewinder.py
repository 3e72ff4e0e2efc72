"""When a worker goes through the jobs for times left by a clock that was far ahead.

It does so at once when its own clock or the heartbeats show a step back. A write can also be made
with no worker there to see the clock, or land late, so it keeps up a slow patrol as well.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.maintenance.synchronizing import (
    PAGE_SIZE,
    Repair,
    after_setback,
    if_stranded,
    repair_page,
)
from agentcron.core.ports.store import Record
from agentcron.core.stats.heartbeat import note_rewound
from agentcron.core.stats.setbacks import Setback
from agentcron.core.storage.engine import Engine
from agentcron.core.worker.pulse import Pulse

CHORES_PER_PATROL = 10
"""One page each time, so that the patrol costs the same however many jobs there are."""

log = logging.getLogger(__name__)


class Rewinder:
    def __init__(self, engine: Engine, pulse: Pulse, give_claims_back: Callable[[], None]) -> None:
        self._engine = engine
        self._pulse = pulse
        self._give_claims_back = give_claims_back
        self._rewound_up_to: str | None = None
        """While jobs are being rewound: the id of the last one."""
        self._patrolled_up_to = ""
        self._chores = 0
        self.setback: Setback | None = None
        """One that still needs a rewind, as the last beat found it."""

    def hear(self, setback: Setback | None) -> None:
        if self._rewound_up_to is None:  # A rewind answers only for what was known at its start.
            self.setback = setback if setback and setback.is_owed else None

    def is_rewinding(self) -> bool:
        is_confirmed = self.setback is not None and self.setback.is_confirmed
        return is_confirmed or self._pulse.must_rewind or self._rewound_up_to is not None

    def rewind_a_page(self) -> None:
        if self._pulse.must_rewind or self._rewound_up_to is None:
            self._give_claims_back()
            self._pulse.must_rewind, self._rewound_up_to = False, ""
        page = self._page_after(self._rewound_up_to)
        self._correct(page, after_setback)
        if not page and self.setback and self.setback.is_confirmed:
            self._engine.transact(partial(note_rewound, ahead_ms=self.setback.ahead_ms))
            self.setback = None
        self._rewound_up_to = page[-1].key[1] if page else None

    def patrol(self) -> None:
        """Call it just after a beat, which tells whether a clock that is ahead is still running."""
        self._chores += 1
        if self._chores % CHORES_PER_PATROL or self.setback:
            return
        page = self._page_after(self._patrolled_up_to)
        self._correct(page, if_stranded)
        self._patrolled_up_to = page[-1].key[1] if len(page) == PAGE_SIZE else ""

    def _page_after(self, job_id: str) -> Sequence[Record]:
        return self._engine.store.scan(JOBS.partition(), after=job_id, limit=PAGE_SIZE)

    def _correct(self, page: Sequence[Record], repair: Repair) -> None:
        if corrected := repair_page(self._engine, page, repair):
            log.warning("schedules rewound", extra={"fields": {"count": corrected}})
