"""The things that a file can make, and a fingerprint of each as it is now.

A fingerprint has what someone would change to make the thing their own, and nothing that moves as
it runs.
"""

import json
from collections.abc import Collection, Iterator

from agentcron.core.base.identifiers import digest
from agentcron.core.targets.declared import name_for_job
from agentcron.entrypoints.apply.declared import DeclaredAgent
from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.apply.jobs import find_job
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.steps import Subject
from agentcron.entrypoints.apply.targets import Store, target_fingerprint
from agentcron.entrypoints.apply.webhook import find_webhook
from agentcron.entrypoints.client.client import Client

UNKNOWN = "unknown"
"""That of a target, away from the store."""

_OF_A_JOB = ("job_id", "schedule", "target", "prompt", "payload", "then", "watch")
_OF_A_SCHEDULE = ("id", "expression", "timezone", "instruction")


def declared_subjects(declared: Declared) -> Iterator[Subject]:
    yield from (("target", target.name) for target in declared.targets)
    yield from (("job", key) for key in declared.jobs)
    for agent in declared.agents:
        yield from ((*agent.subject, *part) for part in _declared_parts(agent))


def fingerprints(client: Client, store: Store, subjects: Collection[Subject]) -> dict[Subject, str]:
    """That of each subject that exists."""
    found: dict[Subject, str | None] = {}
    for kind, name, *_ in subjects:
        if kind == "job":
            found[kind, name] = _of_job(client, store, name)
        elif kind == "target":
            found[kind, name] = _of_target(store, name)
    for agent in sorted({subject[:3] for subject in subjects if subject[0] == "agent"}):
        found |= {(*agent, *part): _digest(it) for part, it in _agent_parts(client, *agent[1:])}
    return {subject: it for subject, it in found.items() if it and subject in subjects}


def _declared_parts(agent: DeclaredAgent) -> Iterator[Subject]:
    yield from ((name,) for name in ("charter", "schedule") if name not in agent.left_out)
    yield from [("webhook",)] if agent.webhook else []
    yield from (("schedules", schedule.key) for schedule in agent.schedules)


def _agent_parts(client: Client, team_id: str, name: str) -> Iterator[tuple[Subject, object]]:
    for view in (it for it in client.agents(name=name) if (it["team_id"] or "") == team_id):
        agent = client.agent(view["id"])
        for setting, value in ("charter", view["charter"]), ("schedule", view["schedule"]):
            yield from [((setting,), [agent.id, value])] if value else []
        if webhook := find_webhook(agent):
            yield ("webhook",), [agent.id, webhook["url_masked"]]
        for schedule in agent.schedules():
            run_at = None if schedule.get("steerable") else schedule["run_at"]
            yield (
                ("schedules", schedule["schedule_key"]),
                [*map(schedule.get, _OF_A_SCHEDULE), run_at],
            )


def _of_job(client: Client, store: Store, key: str) -> str | None:
    if (job := find_job(client, key)) is None:
        return None
    command = _of_target(store, job["target"]) if job.get("target") == name_for_job(key) else None
    return UNKNOWN if command == UNKNOWN else _digest([*map(job.get, _OF_A_JOB), command])


def _of_target(store: Store, name: str) -> str | None:
    try:
        return target_fingerprint(store().engine, name)
    except CannotApply:
        return UNKNOWN


def _digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True))[:32]
