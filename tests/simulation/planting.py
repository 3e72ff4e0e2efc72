"""Two ways to plant a bug. Each swaps a function's code, which reaches all who imported it."""

import inspect
import pkgutil
import textwrap
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import NamedTuple


class Wrap(NamedTuple):
    """`bug` is called with the real function and its arguments. It depends on no source text."""

    function: str
    bug: Callable
    check: str
    finding: str
    workload: str = "jobs"

    def apply(self, monkeypatch):
        function = _resolve(self.function)
        real = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
        real.__kwdefaults__ = function.__kwdefaults__
        monkeypatch.setitem(function.__globals__, "planted_bug", partial(self.bug, real))
        monkeypatch.setattr(function, "__code__", _call_the_bug.__code__)


class Rewrite(NamedTuple):
    """For a bug in the middle of a function, where no wrapper reaches."""

    function: str
    correct: str
    broken: str
    check: str
    finding: str
    workload: str = "jobs"

    def apply(self, monkeypatch):
        function = _resolve(self.function)
        source = textwrap.dedent(inspect.getsource(function))
        if source.count(self.correct) != 1:
            raise LookupError(f"{self.function} must hold {self.correct!r} once. Update the plant.")
        scope = {}
        exec(source.replace(self.correct, self.broken), function.__globals__, scope)
        monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)


def _resolve(name):
    return pkgutil.resolve_name(f"agentcron.core.{name}")


def _call_the_bug(*args, **kwargs):
    return globals()["planted_bug"](*args, **kwargs)
