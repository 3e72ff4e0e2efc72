"""The most that a job or a target may spend in any 24 hours."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from agentcron.core.base.errors import invalid

MICROS_PER_USD = 1_000_000
TOKENS = range(1, 10**12 + 1)
COST_USD = (0.0001, 1_000_000)

Measure = Literal["tokens", "cost"]
Amounts = dict[Measure, int]
"""Tokens, and millionths of a dollar, so that sums are exact."""

FIELD_OF: Mapping[Measure, str] = {"tokens": "max_tokens_per_day", "cost": "max_cost_usd_per_day"}
OF_TARGET_PREFIX = "target_"
CAUSES = frozenset(whose + name for name in FIELD_OF.values() for whose in ("", OF_TARGET_PREFIX))
"""The codes with which a spent cap holds a run back."""


class Caps(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    max_tokens_per_day: int | None = None
    max_cost_usd_per_day: float | None = None

    @property
    def limits(self) -> Amounts:
        limits: Amounts = {}
        if self.max_tokens_per_day:
            limits["tokens"] = self.max_tokens_per_day
        if self.max_cost_usd_per_day:
            limits["cost"] = round(self.max_cost_usd_per_day * MICROS_PER_USD)
        return limits


def read_caps(fields: Mapping[str, Any], current: Caps | None = None) -> Caps | None:
    """The `current` caps, changed by those that `fields` gives. None if there are none."""
    given = {name: fields[name] for name in FIELD_OF.values() if name in fields}
    tokens, cost_usd = given.get(FIELD_OF["tokens"]), given.get(FIELD_OF["cost"])
    if tokens is not None and not (type(tokens) is int and tokens in TOKENS):
        advice = f"a whole number from 1 to {TOKENS[-1]}"
        raise invalid(FIELD_OF["tokens"], f"{FIELD_OF['tokens']} must be {advice}.")
    least, most = COST_USD
    if cost_usd is not None and not (type(cost_usd) in (int, float) and least <= cost_usd <= most):
        advice = f"a number of dollars from {least} to {most}"
        raise invalid(FIELD_OF["cost"], f"{FIELD_OF['cost']} must be {advice}.")
    caps = replace(current or Caps(), **given)
    return caps if caps.limits else None


def cap_fields(caps: Caps | None) -> dict[str, Any]:
    """The fields that would set these caps."""
    return dict(msgspec.to_builtins(caps or Caps()))
