"""JSON Schema, generated from the schemas that validate requests."""

from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin

from agentcron.entrypoints.shapes.schemas.fields import Schema

OPENAPI_VERSION = "3.1.0"


def json_schema(schema: Schema | None) -> dict[str, Any]:
    """The schema as JSON Schema, with nested ones written out so that it stands alone."""
    plugin = MarshmallowPlugin(schema_name_resolver=lambda _: None)  # type: ignore[arg-type,return-value]
    APISpec("", "", OPENAPI_VERSION, plugins=[plugin])
    converter: Any = plugin.converter
    described: dict[str, Any] = converter.schema2jsonschema(schema or Schema())
    return described
