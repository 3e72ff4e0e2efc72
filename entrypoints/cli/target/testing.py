"""`agentcron target test`: have the service wake a target once, and print what came back."""

import json
from functools import partial

import click

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.jobs.settings import encode_payload
from agentcron.core.management import declaring_targets, managing, run_log
from agentcron.core.stats.health import scheduler_state
from agentcron.core.stats.heartbeat import last_heartbeat
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin.running import json_option, opened
from agentcron.entrypoints.config.escaping import printable
from agentcron.entrypoints.config.home import Home
from agentcron.entrypoints.config.location import locate
from agentcron.entrypoints.shapes.views.runs import RunDetail, run_detail

_LOOK_EVERY_MS = 100
_STARTS_WITHIN_MS = 15_000


@click.command()
@click.argument("name")
@click.option("--prompt", default="This is a test. Answer with one word.", show_default=True)
@click.option("--payload", default="{}", metavar="JSON", help="For a target that uses one.")
@json_option
def test(name: str, prompt: str, payload: str, as_json: bool) -> None:
    """Wake a target once, and print its result. A running worker does it, as it would for a job."""
    # One's own service has a worker just while it is up, whatever the last heartbeat says.
    is_own = locate().store == "own"
    with opened() as engine:
        fields = json_text.decode(payload.encode(errors="replace"))
        if not isinstance(fields, dict):
            raise invalid("payload", "--payload must be a JSON object.")

        def start(tx: Transaction) -> str:
            job = declaring_targets.start_test(tx, name, prompt, encode_payload(fields))
            if not (
                Home().is_running if is_own else scheduler_state(tx, last_heartbeat(tx)) == "ok"
            ):
                raise Refusal("no_worker", "No worker is running. Run `agentcron up` or `serve`.")
            return job.id

        run = _await_run(engine, engine.transact(start))
    if as_json:
        click.echo(json.dumps(run))
    elif result := run.get("result"):
        for text, is_error in ((result["text"], False), (result.get("stderr", ""), True)):
            for line in text.splitlines():
                click.echo(printable(line), err=is_error)
    if run["status"] != "succeeded":
        cause = run["final_reason"] or ""
        raise click.ClickException(f"{explain(cause)} ({cause}).")


def _await_run(engine: Engine, job_id: str) -> RunDetail:
    give_up_at_ms = engine.clock.monotonic_ms() + _STARTS_WITHIN_MS
    while True:
        is_late = engine.clock.monotonic_ms() > give_up_at_ms
        run = engine.transact(partial(_look, job_id=job_id, is_late=is_late))
        if run and run["status"] != "pending":
            return run
        if is_late and run is None:
            raise Refusal(
                "no_worker",
                "No worker took the test. For a command, one must have a free slot "
                "(AGENTCRON_MAX_COMMANDS) and, on a shared store, AGENTCRON_RUN_COMMANDS=true.",
            )
        engine.clock.wait(_LOOK_EVERY_MS)


def _look(tx: Transaction, job_id: str, is_late: bool) -> RunDetail | None:
    """The test's run, if it has begun. If it is late to begin, it is called off."""
    job = tx.get(JOBS, job_id)
    assert job
    run = next(run_log.newest_first(tx, job), None)
    if run is None and is_late:
        managing.delete(tx, job, "deleted_by_operator")
    return run_detail(tx, job.id, run) if run else None
