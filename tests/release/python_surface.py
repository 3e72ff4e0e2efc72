"""The public modules, and all that their functions take and return, as lines of text."""

import ast
import inspect
import textwrap
import typing
from importlib import import_module

from agentcron import client, ports
from tests.release.spelling import is_ours

MODULES = ("", ".client", ".receiver", ".ports", ".contracts")
_HANDED_OUT = (
    client.Agent,
    client.Integration,
    client.Job,
    client.JobSetup,
    client.Schedule,
    client.Webhook,
)
"""Only a `Client` makes these, so their constructors are private."""
_PROTOCOL_METHODS = ("__init__", "__enter__", "__exit__", "__iter__", "__call__")


def modules(speller):
    for module in (import_module(f"agentcron{suffix}") for suffix in MODULES):
        yield from ("", f"# {module.__name__}")
        for name in sorted(module.__all__):
            it = getattr(module, name)
            if inspect.isfunction(it):
                yield f"def {name}{speller.signature(it)}"
            elif typing.get_origin(it):
                yield f"{name} = {speller.type(it)}"
            else:
                yield from _class(speller, it)


def shapes(speller):
    """Call it last. These cannot be imported, so their fields are public and their names not."""
    exported = [
        getattr(module, name)
        for module in (import_module(f"agentcron{suffix}") for suffix in MODULES)
        for name in module.__all__
    ]
    yield from ("", "# What those take and return")
    for lines in sorted([list(_class(speller, it)) for it in speller.met if it not in exported]):
        yield from lines


def _class(speller, kind):
    if typing.is_typeddict(kind):
        yield f"dict {kind.__name__}"
        for name, hint in sorted(typing.get_type_hints(kind).items()):
            mark = "" if name in kind.__required_keys__ else "?"
            yield f"  {name}{mark}: {speller.type(hint)}"
        return
    bases = f"({kind.__base__.__name__})" if issubclass(kind, Exception) else ""
    yield f"class {kind.__name__}{bases}"
    if issubclass(kind, tuple):
        for name, hint in typing.get_type_hints(kind).items():
            defaults = kind._field_defaults
            default = f" = {defaults[name]!r}" if name in defaults else ""
            yield f"  {name}: {speller.type(hint)}{default}"
    yield from sorted(set(_members(speller, kind)), key=lambda it: (" def " in it, it))


def _members(speller, kind):
    inherits = not issubclass(kind, Exception)  # An exception's base is listed by itself.
    for owner in filter(is_ours, kind.__mro__ if inherits else [kind]):
        for name, it in vars(owner).items():
            if not _is_public(kind, name):
                continue
            if isinstance(it, property):
                yield f"  {name}: {speller.type(typing.get_type_hints(it.fget)['return'])}"
            elif not inspect.isfunction(it):
                yield f"  {name}"
            elif is_ours(it):
                if name == "__init__":
                    yield from _attributes(it)
                if name != "__init__" or kind not in _HANDED_OUT:
                    yield f"  def {name}{speller.signature(it)}"


def _is_public(kind, name):
    if kind.__module__.startswith("agentcron.contracts"):
        return name.startswith("make_") or name in ("model_settings", "shared_between_processes")
    if kind is ports.AddressGuard:
        return name in ("__init__", "allows")
    is_listed = name in getattr(kind, "_fields", ())
    return not is_listed and (not name.startswith("_") or name in _PROTOCOL_METHODS)


def _attributes(constructor):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(constructor)))):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()) if not name.startswith("_"):
                yield f"  {name}"
