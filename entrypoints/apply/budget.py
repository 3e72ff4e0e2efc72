"""The service's limits, checked before the first write."""

from collections.abc import Iterable
from dataclasses import dataclass

from agentcron.core.agents.limits import Usage, limits
from agentcron.core.base.instants import SECOND_MS, format_instant
from agentcron.core.policy import Policy
from agentcron.core.schedules.schedule import Never, Once, Schedule, runs_per_day
from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.client.agents import Agent


@dataclass(frozen=True)
class Budget:
    now_ms: int
    most: Usage
    timer_lead_sec: int
    advice: str = ""

    @classmethod
    def of(cls, any_agent: Agent | None, now_ms: int) -> "Budget":
        """Read the limits from an agent, which is the only way that the service tells them."""
        if any_agent is None:
            advice = " That is the default. If this service allows more, apply a part first."
            return cls(now_ms, limits(Policy()), Policy().timer_lead_sec, advice)
        told = any_agent.configuration()["schedule_limits"]
        most = Usage(
            told["max_schedules"], told["max_enabled_schedules"], told["max_recurring_runs_per_day"]
        )
        return cls(now_ms, most, told["min_timer_lead_sec"])

    def is_too_late(self, timing: Schedule) -> bool:
        earliest_ms = self.now_ms + self.timer_lead_sec * SECOND_MS
        return isinstance(timing, Once) and timing.run_at_ms < earliest_ms

    def check_can_arm(self, timing: Schedule) -> None:
        if self.is_too_late(timing):
            raise CannotApply(
                f"run_at must be at least {self.timer_lead_sec} s ahead, and now is "
                f"{format_instant(self.now_ms)}. Give a later time, set enabled = false, or take "
                "the entry out."
            )

    def excess_schedules(self, current: Iterable[Usage], growths: list[Usage]) -> int:
        """How many must go for the new ones to fit."""
        total = sum(usage.schedules for usage in (*current, *growths))
        is_growing = any(growth.schedules > 0 for growth in growths)
        return max(0, total - self.most.schedules) if is_growing else 0

    def check_fits(self, current: Iterable[Usage], growths: list[Usage]) -> None:
        """Refuse a plan that grows past a limit, as the service would."""
        usages = [*current, *growths]
        for index, limit in enumerate(self.most):
            total = sum(usage[index] for usage in usages)
            if total > limit and any(growth[index] > 0 for growth in growths):
                what = Usage._fields[index].replace("_", " ")
                raise CannotApply(
                    f"It would have {total} {what}, and the limit is {limit}.{self.advice} Its "
                    "primary cadence counts, and so do schedules that the file leaves out. "
                    "Remove, disable or slow some, or use --prune."
                )


def usage(timing: Schedule, enabled: bool = True) -> Usage:
    if isinstance(timing, Never):
        return Usage()
    return Usage(1, 1, runs_per_day(timing)) if enabled else Usage(schedules=1)


def growth(before: Usage, after: Usage) -> Usage:
    return Usage(*(new - old for old, new in zip(before, after, strict=True)))
