"""The lines of the table."""

import statistics
from typing import NamedTuple


class Figure(NamedTuple):
    measure: str
    result: str
    target: str = ""
    is_met: bool | None = None

    def judged_for(self, transport):
        """A target that names no transport is curl's. The other's figure is only reported."""
        figure = self._replace(measure=f"{transport}: {self.measure}")
        return figure if transport == "curl" else Figure(figure.measure, figure.result)

    @property
    def verdict(self):
        return {True: "met", False: "**missed**", None: ""}[self.is_met]


def under(measure, value, limit, unit):
    return Figure(measure, f"{value:,.1f} {unit}", f"under {limit} {unit}", value < limit)


def at_least_times(measure, ratio, limit):
    return Figure(measure, f"{ratio:.2f} times", f"at least {limit}", ratio >= limit)


def at_most_times(measure, ratio, limit):
    return Figure(measure, f"{ratio:.2f} times", f"at most {limit}", ratio <= limit)


def p99(values):
    return statistics.quantiles(values, n=100, method="inclusive")[98]
