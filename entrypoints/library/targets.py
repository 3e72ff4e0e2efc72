"""The calls of `Scheduler` that declare targets."""

import os
from typing import NotRequired, Unpack

from agentcron.core.management import declaring_targets
from agentcron.core.storage.engine import Engine
from agentcron.core.targets.declared import usable_targets
from agentcron.entrypoints.config.target_recipes import TargetFields, build_recipe
from agentcron.entrypoints.shapes.views.targets import TargetView, target_view


class DeclaredTarget(TargetView):
    hmac_secret: NotRequired[str]
    """Of a webhook, the first time that it is declared."""


class TargetCalls:
    _engine: Engine

    def ensure_target(self, name: str, **fields: Unpack[TargetFields]) -> DeclaredTarget:
        """Declare the target with this name, or make it match. Safe to call at every start.

        Give one of `command`, `url`, `webhook` and `notify`. Raises `Refusal`.
        """
        recipe = build_recipe(os.environ, **fields)
        target, secret = declaring_targets.declare_target(self._engine, name, recipe)
        view: DeclaredTarget = {"name": target.name, "kind": target.kind}
        if secret:
            view["hmac_secret"] = secret
        return view

    def targets(self) -> list[TargetView]:
        return self._engine.transact(lambda tx: list(map(target_view, usable_targets(tx, None))))

    def remove_target(self, name: str) -> None:
        """Remove it. The runs of jobs that still use it fail, and say why."""
        declaring_targets.remove_target(self._engine, name)
