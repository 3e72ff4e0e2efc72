"""Types, values and signatures as text that is the same in every Python and library version."""

import inspect
import json
import types
import typing
from typing import get_args, get_origin

import msgspec


class Speller:
    """`met` gathers the classes of ours that it has named, so that they can be listed too."""

    def __init__(self):
        self.met = []

    def type(self, hint):
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (typing.Union, types.UnionType):
            parts = sorted({self.type(it) for it in arguments}, key=lambda it: (it == "None", it))
            return " | ".join(parts)
        if origin is typing.Literal:
            return " | ".join(sorted(map(value, arguments)))
        if origin in (typing.Annotated, typing.Required, typing.NotRequired):
            return self.type(arguments[0])
        if origin:
            return f"{self.type(origin)}{self.type(list(arguments))}"
        if isinstance(hint, list):
            return f"[{', '.join(map(self.type, hint))}]"
        if hint in (None, types.NoneType, ...):
            return "..." if hint is ... else "None"
        if isinstance(hint, type) and is_ours(hint) and hint not in self.met:
            self.met.append(hint)
        return hint.__name__

    def signature(self, function):
        hints, parts, last_kind = typing.get_type_hints(function), [], None
        for name, it in inspect.signature(function).parameters.items():
            if last_kind is it.POSITIONAL_ONLY and it.kind is not last_kind:
                parts.append("/")
            if it.kind is it.KEYWORD_ONLY and last_kind not in (it.kind, it.VAR_POSITIONAL):
                parts.append("*")
            last_kind = it.kind
            if name != "self":
                stars = {it.VAR_POSITIONAL: "*", it.VAR_KEYWORD: "**"}.get(it.kind, "")
                hint = f": {self.type(hints[name])}" if name in hints else ""
                default = "" if it.default is it.empty else f" = {it.default!r}"
                parts.append(f"{stars}{name}{hint}{default}")
        return f"({', '.join(parts)}) -> {self.type(hints.get('return'))}"


def value(it):
    return json.dumps(msgspec.to_builtins(it, enc_hook=_plain))


def is_ours(it):
    return it.__module__.startswith("agentcron")


def _plain(it):
    return dict(it) if isinstance(it, typing.Mapping) else str(it)
