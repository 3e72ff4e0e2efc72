"""`agentcron admin agent` and `job`."""

from collections.abc import Iterator
from itertools import islice
from typing import get_args

import click

from agentcron.core.agents import halts
from agentcron.core.agents.agent import AGENTS
from agentcron.core.agents.directory import find_live_agent, is_live_in
from agentcron.core.jobs.job import JobStatus
from agentcron.core.jobs.job_repository import find_job
from agentcron.core.listing.lists import each_job
from agentcron.core.management import operating
from agentcron.core.management.keyed import any_job
from agentcron.core.storage.engine import Engine
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.cli.admin import rows
from agentcron.entrypoints.cli.admin.output import Row
from agentcron.entrypoints.cli.admin.people import org_id
from agentcron.entrypoints.cli.admin.running import in_transaction, on_engine, org_option

agent = click.Group("agent", help="Agents, and their emergency halt.")
job = click.Group("job", help="Jobs that belong to no agent.")

_job_argument = click.argument("job_id", type=str.strip)


@agent.command("list")
@org_option
@in_transaction
def list_agents(tx: Transaction, org: str | None) -> list[Row]:
    """List agents by name."""
    organization_id = org_id(tx, org)
    live = (found for found in tx.scan(AGENTS) if is_live_in(found, organization_id))
    return rows.by_name(rows.agent_row(tx, found) for found in live)


@agent.command()
@click.argument("name")
@org_option
@in_transaction
def halt(tx: Transaction, name: str, org: str | None) -> Row:
    """Stop its schedules and retries."""
    found = find_live_agent(tx, name, org_id(tx, org))
    halts.halt_agent(tx, found)
    return rows.agent_row(tx, found)


@agent.command()
@click.argument("name")
@org_option
@in_transaction
def reset(tx: Transaction, name: str, org: str | None) -> Row:
    """Lift its own halt. What fell due meanwhile does not fire."""
    found = find_live_agent(tx, name, org_id(tx, org))
    halts.reset_agent(tx, found)
    return rows.agent_row(tx, found)


@job.command("list")
@click.option("--host", help="Only those whose webhook is on this host.")
@click.option("--status", type=click.Choice(get_args(JobStatus), case_sensitive=False))
@click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True)
@on_engine
def list_jobs(
    engine: Engine, host: str | None, status: JobStatus | None, limit: int
) -> Iterator[Row]:
    """List jobs, newest first."""
    tx = engine.begin(engine.clock.now_ms())
    jobs = each_job(tx, status or "", host or "")
    yield from (rows.job_row(tx, found) for found in islice(jobs, limit))
    if next(jobs, None):
        note = f"These are the newest {limit}. Raise --limit for more."
        # Rows may still be waiting to be printed.
        click.get_current_context().call_on_close(lambda: click.echo(note, err=True))


@job.command()
@_job_argument
@in_transaction
def show(tx: Transaction, job_id: str) -> Row:
    """Show a job, without its webhook's path, payload or secrets."""
    return rows.job_detail(tx, find_job(tx, job_id) or any_job(tx, job_id))


@job.command()
@_job_argument
@in_transaction
def pause(tx: Transaction, job_id: str) -> Row:
    """Pause a job. Whoever holds its token can resume it."""
    found = any_job(tx, job_id)
    operating.pause(tx, found)
    return rows.job_row(tx, found)


@job.command()
@_job_argument
@in_transaction
def delete(tx: Transaction, job_id: str) -> Row:
    """Delete a job for good, verified or not."""
    found = any_job(tx, job_id)
    operating.delete(tx, found)
    return rows.job_row(tx, found)


@job.command("reissue-token")
@_job_argument
@in_transaction
def reissue_token(tx: Transaction, job_id: str) -> Row:
    """Revoke a job's management tokens, and show a new one."""
    found = any_job(tx, job_id)
    return {"job_id": found.id, "management_token": operating.reissue_token(tx, found)}
