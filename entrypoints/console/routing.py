"""Which route an address means, and which page a form is on."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from falcon.routing import CompiledRouter

from agentcron.entrypoints.console.pages import Route


class Address(NamedTuple):
    routes: Mapping[str, Route]
    """By method."""
    fields: Mapping[str, str]
    page_path: str
    """Its own path or, if it only takes a form, that of the form's page."""


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._router = CompiledRouter()
        self._routes: dict[str, dict[str, Route]] = {}
        for route in routes:
            self._routes.setdefault(route.path, {})[route.method] = route
        for path in self._routes:
            self._router.add_route(path, object())
        self._page_paths = {
            by_method["GET"].handle: path
            for path, by_method in self._routes.items()
            if "GET" in by_method
        }

    def find(self, path: str) -> Address | None:
        if (found := self._router.find(path)) is None:
            return None
        *_, fields, template = found
        routes = self._routes[template or ""]
        if "GET" not in routes:
            back = routes["POST"].back
            path = (self._page_paths.get(back, "/") if back else "/").format_map(fields)
        return Address(routes, fields, path)
