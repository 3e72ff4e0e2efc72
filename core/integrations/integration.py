"""An organization's API descriptions, members' credentials for them, and agents' bindings."""

from typing import Literal

import msgspec

from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Part, Stored, Table

CredentialType = Literal["bearer", "header", "basic"]
Location = Literal["path", "query", "header", "cookie"]
PathStyle = Literal["simple", "label", "matrix"]
ValueType = Literal["string", "integer", "number", "boolean", "object"]


class Scheme(Part):
    """A kind of credential that an API takes."""

    type: CredentialType
    header: str = "Authorization"


class Form(Part):
    """One kind of value that a parameter takes."""

    type: ValueType = "string"
    choices: list[str] = msgspec.field(default_factory=list)
    is_list: bool = False


class Parameter(Part):
    name: str
    location: Location
    type: ValueType = "string"
    """Of each item, if it is a list."""
    required: bool = False
    is_list: bool = False
    separator: str | None = None
    """What joins a list's items. With none, each item repeats the name."""
    choices: list[str] = msgspec.field(default_factory=list)
    path_style: PathStyle = "simple"
    alternatives: list[Form] = msgspec.field(default_factory=list)
    """If it takes several forms. The type, choices and is_list above then sum them up."""

    @property
    def forms(self) -> list[Form]:
        only = Form(type=self.type, choices=self.choices, is_list=self.is_list)
        return self.alternatives or [only]


class Operation(Stored, kw_only=True):
    id: str
    method: str
    path: str
    summary: str = ""
    parameters: list[Parameter] = msgspec.field(default_factory=list)
    needs_credential: bool = False
    only_schemes: list[Scheme] = msgspec.field(default_factory=list)
    """If some of the document's schemes are not enough for it alone, those that are."""


class LeftOut(Part):
    """An operation that could not be called as its document describes it."""

    route: str
    reason: str


class Description(Stored, kw_only=True):
    """All that is kept of an uploaded document."""

    title: str
    version: str
    server_url: str
    """As the document gives it, so it may be relative or blank."""
    schemes: list[Scheme]
    operations: list[Operation]
    left_out: list[LeftOut] = msgspec.field(default_factory=list)


class Publication(Part):
    number: int
    version: str
    base_url: str
    origin: str
    schemes: list[Scheme]
    operation_ids: list[str]
    needs_credential: bool
    published_at_ms: int


class Integration(Stored, kw_only=True):
    id: str
    organization_id: str
    name: str
    revision: int = 1
    draft_version: str | None = None
    """That of a document uploaded since the last publication."""
    published: Publication | None = None


class Credential(Stored, kw_only=True):
    id: str
    owner_id: str
    name: str
    scheme: Scheme
    header_value: Sealed
    origin: str
    """The only place where it is sent."""
    revision: int = 1
    """Rises when the secret is replaced."""
    agent_ids: list[str] = msgspec.field(default_factory=list)
    """Its grants."""


class Approval(Part):
    approver_id: str
    approved_at_ms: int
    publication_number: int
    credential_revision: int | None


class Binding(Stored, kw_only=True):
    agent_id: str
    revision: int = 0
    enabled: bool = False
    credential_id: str | None = None
    approver_ids: list[str] = msgspec.field(default_factory=list)
    proposed_approver_ids: list[str] | None = None
    """A list that leaves an approver out, and so waits for consent."""
    approval: Approval | None = None

    def names(self, member_id: str) -> bool:
        """Whether the member is an approver, or a proposed one."""
        return member_id in (*self.approver_ids, *(self.proposed_approver_ids or ()))


INTEGRATIONS = Table("integrations", Integration)
"""By organization. The rest are by integration."""
DESCRIPTIONS = Table("integration-descriptions", Description)
OPERATIONS = Table("integration-operations", Operation)
"""The published ones, a record each, so that a call reads only its own."""
CREDENTIALS = Table("integration-credentials", Credential)
BINDINGS = Table("integration-bindings", Binding)
