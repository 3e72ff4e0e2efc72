"""The steps for the jobs and targets that a file made, and no longer declares."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial

from agentcron.core.management import declaring_targets
from agentcron.entrypoints.apply.errors import CannotApply
from agentcron.entrypoints.apply.jobs import find_job, targets_of
from agentcron.entrypoints.apply.ownership import Ownership
from agentcron.entrypoints.apply.reading import Declared
from agentcron.entrypoints.apply.secrets_file import SecretsFile
from agentcron.entrypoints.apply.steps import DirectStep, Step, note
from agentcron.entrypoints.apply.targets import Store, secret_key
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.errors import NotFound


def plan_removals(
    client: Client, store: Store, declared: Declared, ownership: Ownership, secrets: SecretsFile
) -> Iterator[DirectStep]:
    rewritten_ids = set()
    for key in ownership.left_out("job"):
        if why := ownership.why_kept("job", key):
            yield note(f"job {key!r}", why)
        elif job := find_job(client, key):
            rewritten_ids.add(job["job_id"])
            remove = partial(_remove_job, client, job["job_id"])
            yield DirectStep(Step("remove", f"job {key!r}"), remove)
    if names := ownership.left_out("target"):
        rewritten_ids |= {job["job_id"] for key in declared.jobs if (job := find_job(client, key))}
    for name in names:
        why = ownership.why_kept("target", name)
        if not why and (user := _user_in_file(declared, name) or _user(store, name, rewritten_ids)):
            why = f"the job {user!r} uses it, so it stays."
        if why:
            yield note(f"target {name!r}", why)
        else:
            remove = partial(_remove_target, store, name, secrets)
            yield DirectStep(Step("remove", f"target {name!r}"), remove)


def _user_in_file(declared: Declared, name: str) -> str | None:
    users = (key for key, job in declared.jobs.items() if name in targets_of(job.fields))
    return next(users, None)


def _user(store: Store, name: str, ignored_ids: Collection[str]) -> str | None:
    engine = store().engine
    jobs = declaring_targets.jobs_using(engine.begin(engine.clock.now_ms()), name)
    return next((job.key or job.id for job in jobs if job.id not in ignored_ids), None)


def _remove_job(client: Client, job_id: str) -> None:
    with suppress(NotFound):
        client.job(job_id).delete()


def _remove_target(store: Store, name: str, secrets: SecretsFile) -> None:
    if user := _user(store, name, ()):
        raise CannotApply(f"The job {user!r} still uses it. Run this again when that has ended.")
    declaring_targets.remove_target(store().engine, name)
    secrets.forget(secret_key(name))
