"""Times on this machine's clock: as people read them, and as they type them."""

import re
import time
from datetime import datetime, timedelta

import click

from agentcron.core.base.instants import SECOND_MS

_AGO = re.compile(r"(\d{1,5}) *(m|min|minute|h|hour|d|day|w|week)s?(?: ago)?")
_DAY = re.compile(r"today|yesterday|[0-8]\d{3}-?\d\d-?\d\d")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def local(instant: str) -> str:
    """Such as `Mon 4 Jan 09:00`. The year and the seconds are shown only if they say something."""
    moment = datetime.fromisoformat(instant).astimezone()
    year = "" if moment.year == datetime.now().astimezone().year else f" {moment.year}"
    seconds = f":{moment:%S}" if moment.second else ""
    return f"{moment:%a} {moment.day} {moment:%b}{year} {moment:%H:%M}{seconds}"


def from_now(instant: str) -> str:
    from agentcron.entrypoints.shapes.formats import relative

    instant_ms = round(datetime.fromisoformat(instant).timestamp() * SECOND_MS)
    return relative(instant_ms, round(time.time() * SECOND_MS))


def local_and_from_now(instant: str | None) -> str | None:
    return instant and f"{local(instant)} ({from_now(instant)})"


def machine_zone() -> str:
    from agentcron.entrypoints.config.machine import machine_zone_name

    if zone := machine_zone_name():
        return zone
    raise click.UsageError(
        "This machine's time zone has no name. Give --timezone, such as Europe/Berlin."
    )


class PastTime(click.ParamType[datetime]):
    """`today`, `yesterday`, `3h` or `2 days ago`, or an ISO 8601 date or time."""

    name = "time"

    def __init__(self, *, ends_day: bool = False) -> None:
        """With `ends_day`, a day stands for its last moment, and not its first."""
        self._ends_day = ends_day

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        text = " ".join(value.lower().split())
        moment = self._moment(text)
        if self._ends_day and _DAY.fullmatch(text):
            return datetime.combine(moment.date(), datetime.max.time()).astimezone()
        return moment

    def _moment(self, text: str) -> datetime:
        now = datetime.now()  # noqa: DTZ005
        if text in ("today", "yesterday"):
            midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
            return (midnight - timedelta(days=text == "yesterday")).astimezone()
        if ago := _AGO.fullmatch(text):
            return now.astimezone() - timedelta(**{_UNITS[ago[2][0]]: int(ago[1])})
        try:
            return datetime.fromisoformat(text.upper()).astimezone()
        except (ValueError, OverflowError):
            self.fail(
                "Give today, yesterday, a span such as 3h, or a time such as 2027-01-31T09:00."
            )
