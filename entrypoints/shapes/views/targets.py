"""A declared target, as anyone but the operator sees it: its name and its kind, and no more."""

from typing import TypedDict

from agentcron.core.targets.declared import DeclaredTarget
from agentcron.core.targets.recipes import Kind


class TargetView(TypedDict):
    name: str
    kind: Kind


def target_view(target: DeclaredTarget) -> TargetView:
    return {"name": target.name, "kind": target.kind}
