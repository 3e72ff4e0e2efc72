"""What a page is: a function of a transaction and a visit, which says what to show or where to go.

    pages = Pages()

    @pages.get("/things/{thing_id}")
    def thing(tx: Transaction, visit: Visit) -> Page:
        return Page("thing.html", {"name": visit.path["thing_id"]})

    @pages.post("/things/{thing_id}/rename", back=thing)
    def rename(tx: Transaction, visit: Visit) -> Redirect: ...

Paths leave out /console. The sign-in and the CSRF token have been checked before it is called,
and it is not called again for a form that is submitted twice.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from agentcron.core.console.visitors import Visitor
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.forms import Fields

FORM_LIMIT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Visit:
    engine: Engine
    visitor: Visitor
    path: Mapping[str, str]
    query: Fields
    form: Fields


class Page(NamedTuple):
    template: str
    context: Mapping[str, Any] = {}
    status: int = 200


class Redirect(NamedTuple):
    path: str
    notice: str = ""
    """Shown once, at the top of the next page. It travels in a cookie, so it holds no secret."""


Handler = Callable[[Transaction, Visit], Page | Redirect]
_Handler = TypeVar("_Handler", bound=Handler)


class Route(NamedTuple):
    method: str
    path: str
    handle: Handler
    fresh: bool = False
    """It is only for a member who signed in within the last few minutes."""
    back: Handler | None = None
    """The page on which to show a refusal. Nothing that `handle` wrote is kept."""
    limit_bytes: int = FORM_LIMIT_BYTES


@dataclass
class Pages:
    routes: list[Route] = field(default_factory=list)

    def get(self, path: str, **rules: Any) -> Callable[[_Handler], _Handler]:
        return self._adding("GET", path, rules)

    def post(self, path: str, **rules: Any) -> Callable[[_Handler], _Handler]:
        return self._adding("POST", path, rules)

    def _adding(
        self, method: str, path: str, rules: Mapping[str, Any]
    ) -> Callable[[_Handler], _Handler]:
        def add(handle: _Handler) -> _Handler:
            self.routes.append(Route(method, path, handle, **rules))
            return handle

        return add
