"""A workspace is where an agent lives, and decides which keys reach it."""

from typing import Literal

import msgspec

WorkspaceType = Literal["personal", "organization_private", "team"]


class Workspace(msgspec.Struct, frozen=True, gc=False):
    type: WorkspaceType
    holder_id: str
    """The Team, or else the member."""
    organization_id: str | None = None

    @property
    def id(self) -> str:
        return f"{self.organization_id or 'personal'}/{self.holder_id}"
