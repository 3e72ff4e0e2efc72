"""Everything that a program can lean on, as lines of text."""

import re

import click
from marshmallow import fields, missing, validate

from agentcron.core.console.sessions import SIGN_IN_PATH
from agentcron.core.policy import Policy
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.config import settings, variables
from agentcron.entrypoints.console.catalog import ROUTES
from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.web import _endpoints
from tests.release import python_surface
from tests.release.spelling import Speller, value
from tests.support.world import World

_LINKED_PAGE = re.compile(r"/|.*/(webhook|publish)|/integrations/.*/agents/[^/]+")


def public_surface():
    speller, world = Speller(), World(metrics_token="token")
    yield from ("# Commands", *_commands(main, "agentcron"))
    yield from ("", "# Settings", *_settings())
    yield from ("", "# Routes", *_routes(speller, world))
    yield from ("", "# Console pages that links lead to", *_console_pages())
    yield from ("", "# MCP tools", *_tools())
    yield from ("", "# Metrics", *_metrics(world))
    yield from python_surface.modules(speller)
    yield from python_surface.shapes(speller)


def _commands(command, path):
    arguments = [it for it in command.params if isinstance(it, click.Argument)]
    yield " ".join([path, *map(_argument, arguments)])
    yield from sorted(_option(it) for it in command.params if it not in arguments)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in sorted(command.list_commands(context)):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _argument(it):
    text = (_choices(it) or it.name.upper()) + ("..." if it.nargs == -1 else "")
    return text if it.required else f"[{text}]"


def _option(it):
    parts = ["/".join([*it.opts, *it.secondary_opts])]
    if not it.is_flag:
        parts.append((_choices(it) or "VALUE") + ("..." if it.multiple else ""))
    # What stands for "no default" differs between versions of click.
    if isinstance(it.default, str | int | float) and it.default is not False:
        parts.append(f"= {value(it.default)}")
    parts += ["(required)"] * it.required + [f"(or ${it.envvar})"] * bool(it.envvar)
    return "  " + " ".join(parts)


def _choices(parameter):
    return "|".join(getattr(parameter.type, "choices", ()))


def _settings():
    for name in sorted(variables.KNOWN_NAMES - {"AGENTCRON_REFERENCE_DIR"}):
        field = variables.VARIABLES.get(name, [""])[0]
        default = getattr(settings.Settings(), field, getattr(Policy(), field, None))
        yield name if default in (None, ()) else f"{name} = {value(default)}"


def _routes(speller, world):
    operations = {(it.method, it.path): it for it in OPERATIONS.values()}
    for method, path in sorted(_endpoints(world.engine, 0), key=lambda route: route[::-1]):
        if (it := operations.get((method, path))) is None:
            yield f"{method} {path}"
            continue
        yield f"{method} {path} ({it.id}, {it.access}) -> {it.status} {speller.type(it.response)}"
        for name, is_required in sorted(it.headers.items()):
            yield f"  header {name}{'' if is_required else '?'}"
        yield from _inputs(it.query, "query ")
        yield from _inputs(it.body, "body ")


def _inputs(schema, prefix):
    for name, field in sorted(schema.load_fields.items() if schema else ()):
        name = prefix + (field.data_key or name)
        choices = [it.choices for it in field.validators if isinstance(it, validate.OneOf)]
        among = f": {' | '.join(sorted(map(value, choices[0])))}" if choices else ""
        default = field.load_default() if callable(field.load_default) else field.load_default
        suffix = "" if default is missing else f" = {value(default)}"
        yield f"  {name}{'' if field.required else '?'}{among}{suffix}"
        if isinstance(field, fields.Nested):
            yield from _inputs(field.schema, f"{name}.")


def _console_pages():
    """The way in, and where an `action_required` sends a person."""
    pages = [route.path for route in ROUTES if route.method == "GET"]
    linked = filter(_LINKED_PAGE.fullmatch, pages)
    return sorted(f"GET {CONSOLE_PATH}{path}" for path in (*linked, SIGN_IN_PATH))


def _tools():
    definitions = [tool.definition for tool in (JOB_TOOLS | AGENT_TOOLS).values()]
    definitions += [
        tool.definition({"a": "command", "b": "notify"}) for tool in TARGET_TOOLS.values()
    ]
    for name, schema in sorted((it["name"], it["inputSchema"]) for it in definitions):
        yield name
        for argument in sorted(schema["properties"]):
            yield f"  {argument}{'' if argument in schema['required'] else '?'}"


def _metrics(world):
    text = world.client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    return [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
