"""Every table, and the shape of all that is stored, as lines of text."""

import pkgutil
from importlib import import_module

import msgspec

import agentcron.core
from agentcron.core.maintenance import export_format
from agentcron.core.storage.table import Table
from agentcron.entrypoints.apply import secrets_file
from agentcron.entrypoints.cli.job import credentials as job_credentials
from tests.release.spelling import Speller, value


def core_modules():
    found = pkgutil.walk_packages(agentcron.core.__path__, "agentcron.core.")
    return [import_module(module.name) for module in found]


def tables():
    found = {it for module in core_modules() for it in vars(module).values() if type(it) is Table}
    return sorted(found, key=label)


def label(table):
    return f"{table.partition()}: {table._decoder.type.__name__}"


def stored_shapes():
    speller = Speller()
    for table in tables():
        speller.type(table._decoder.type)
        yield f"table {label(table)}"
    for module in (export_format, job_credentials, secrets_file):
        for it in vars(module).values():
            if _is_struct(it) and it.__module__ == module.__name__:
                speller.type(it)
    shapes = [list(_shape(speller, kind)) for kind in speller.met if _is_struct(kind)]
    for shape in sorted(shapes):
        yield from ("", *shape)


def _is_struct(it):
    return isinstance(it, type) and issubclass(it, msgspec.Struct)


def _shape(speller, kind):
    config = kind.__struct_config__
    tag = f", {config.tag_field} = {value(config.tag)}" if config.tag else ""
    yield f"{kind.__name__}: {'array' if config.array_like else 'object'}{tag}"
    for field in msgspec.structs.fields(kind):
        make = field.default_factory
        default = field.default if make is msgspec.NODEFAULT else make()
        suffix = "" if field.required else f" = {value(default)}"
        yield f"  {field.encode_name}: {speller.type(field.type)}{suffix}"
