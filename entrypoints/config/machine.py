"""What this machine says about itself."""

from zoneinfo import ZoneInfoNotFoundError

import tzlocal


def machine_zone_name() -> str | None:
    """None if its zone is set in a way that has no IANA name."""
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except ZoneInfoNotFoundError:
        return None
