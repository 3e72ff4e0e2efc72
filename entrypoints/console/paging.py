"""Where in a list a page is, as its address says. `pager.html` writes those addresses."""

from agentcron.core.listing.paging import Position
from agentcron.entrypoints.console.forms import Fields


def position_in(query: Fields) -> Position:
    before = query.text("before")
    return Position(before or query.text("cursor"), backwards=bool(before))
