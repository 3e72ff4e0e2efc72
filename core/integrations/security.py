"""Which credentials an OpenAPI document says that its operations take."""

from typing import Any, NamedTuple

from agentcron.core.integrations.documents import References, Unreadable, items, one_line
from agentcron.core.integrations.integration import Scheme

MAX_SCHEMES = 50


class Requirement(NamedTuple):
    needs_credential: bool
    only_schemes: list[Scheme]
    """Those that are enough alone, if the operation has others that are not."""


class Security:
    def __init__(self, references: References, components: dict[str, Any]) -> None:
        declared = [*references.follow(components.get("securitySchemes")).items()][:MAX_SCHEMES]
        self._by_name = {name: _scheme(references.follow(fields)) for name, fields in declared}

    @property
    def schemes(self) -> list[Scheme]:
        """Those that can be sent."""
        return _distinct(list(self._by_name.values()))

    def requirement(self, security: Any) -> Requirement:
        """Each entry of `security` is an alternative, and needs all the schemes that it names."""
        alternatives = items(security)[:MAX_SCHEMES]
        if not (alternatives and all(alternatives)):  # An empty one needs nothing.
            return Requirement(False, [])
        names = [[*it][:MAX_SCHEMES] for it in alternatives if isinstance(it, dict) and it]
        single = [each[0] for each in names if self._is_one_credential(each)]
        if len(single) == len(names):
            return Requirement(True, [])
        if enough := _distinct([self._by_name.get(name) for name in single]):
            return Requirement(True, enough)
        together = " and ".join(map(one_line, max(names, key=len)[:5]))
        raise Unreadable(f"It needs {together} together, and a call carries one credential.")

    def _is_one_credential(self, names: list[Any]) -> bool:
        """Two names may stand for the same header, as OAuth 2 and bearer do."""
        first, *others = map(self._by_name.get, names)
        return all(first is not None and other == first for other in others)


def _scheme(fields: dict[str, Any]) -> Scheme | None:
    kind, name = fields.get("type"), one_line(fields.get("name"))
    http_scheme = one_line(fields.get("scheme")).lower() if kind == "http" else None
    if kind in ("oauth2", "openIdConnect") or http_scheme == "bearer":
        return Scheme(type="bearer")
    if http_scheme == "basic":
        return Scheme(type="basic")
    if kind == "apiKey" and fields.get("in") == "header" and name:
        return Scheme(type="header", header=name)
    return None


def _distinct(schemes: list[Scheme | None]) -> list[Scheme]:
    return [it for index, it in enumerate(schemes) if it and it not in schemes[:index]]
