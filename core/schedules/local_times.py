"""A time on a zone's wall clock, as an instant. One that is skipped or repeated is refused."""

from datetime import date, datetime

from agentcron.core.base.errors import invalid
from agentcron.core.base.instants import checked_instant, read_datetime
from agentcron.core.schedules.zones import load_zone


def parse_local_time(text: str, zone: str, field: str) -> int:
    """The instant that `text` names in the zone. An offset in it must be the zone's own."""
    written = read_datetime(text, field)
    if written.tzinfo is None:
        return checked_instant(in_zone(text, zone, field), field)
    instant_ms = checked_instant(written, field)
    if written.astimezone(load_zone(zone)).utcoffset() != written.utcoffset():
        raise invalid(
            field,
            f"{field} ends in Z or an offset that {zone} does not have at that time. Remove that "
            f"ending to mean {written:%H:%M} in {zone}, or else remove the time zone.",
        )
    return instant_ms


def in_zone(text: str, zone: str, field: str) -> datetime:
    """The one moment at which the zone's clocks show `text`, which has no offset."""
    if _is_only_a_date(text):
        raise invalid(field, f"{field} needs a time of day, as in {text.strip()}T09:00.")
    local = read_datetime(text, field)
    first, second = (local.replace(tzinfo=load_zone(zone), fold=fold) for fold in (0, 1))
    if first.utcoffset() == second.utcoffset():
        return first
    if first.timestamp() > second.timestamp():
        raise invalid(
            field,
            f"{field} does not exist in {zone}: the clocks skip {local:%H:%M} on {local.date()}. "
            "Choose another time.",
        )
    raise invalid(
        field,
        f"{field} happens twice in {zone}, as the clocks go back. Write {first.isoformat()} for "
        f"the first, or {second.isoformat()} for the second.",
    )


def _is_only_a_date(text: str) -> bool:
    try:
        date.fromisoformat(text.strip())
    except ValueError:
        return False
    return True
