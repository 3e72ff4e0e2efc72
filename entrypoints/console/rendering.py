"""Templates and static files. Both load with the first page that is asked for."""

import zlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from agentcron.entrypoints.console import labels
from agentcron.entrypoints.shapes import formats

if TYPE_CHECKING:
    import jinja2

_PACKAGE = "agentcron.entrypoints.console"
_CSS = "text/css; charset=utf-8"
_STATIC = {"console.css": _CSS, "activity.css": _CSS, "icon.svg": "image/svg+xml"}


class StaticFile(NamedTuple):
    content: bytes
    media_type: str


def render(template: str, context: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(context)


@cache
def static_files() -> dict[str, StaticFile]:
    return {
        f"/static/{name}": StaticFile(files(_PACKAGE).joinpath("static", name).read_bytes(), kind)
        for name, kind in _STATIC.items()
    }


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(formats.FILTERS)
    environment.globals.update({f.__name__: f for f in labels.TEMPLATE_FUNCTIONS})
    # Browsers keep static files for good, so their addresses change with them.
    contents = b"".join(file.content for file in static_files().values())
    environment.globals["static_version"] = f"{zlib.crc32(contents):x}"
    return environment
