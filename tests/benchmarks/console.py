"""The console's pages among 100,000 jobs and 10,000 agents. SQLite, in process."""

import statistics
import time
from contextlib import closing
from functools import partial

from agentcron.adapters.storage.sqlite import SqliteStore
from agentcron.core.access.authority import authenticate
from agentcron.core.agents.schedules import create_schedule
from agentcron.core.agents.setup import create_agent
from agentcron.core.delivery.dispatch import start_run
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.job_repository import save_job
from tests.benchmarks.figures import Figure
from tests.benchmarks.seeding import BATCH_SIZE, add_job, cron
from tests.support.agents import AgentWorld
from tests.support.console import signed_in
from tests.support.world import WEBHOOK_URL

JOB_COUNT, AGENT_COUNT, FEW_AGENTS = 100_000, 10_000, 3
FAILING_ONE_IN, PAUSED_ONE_IN = 10, 5000
READS, READ_LIMIT_MS = 20, 250


def console(bench):
    job_count, agent_count = bench.scaled(JOB_COUNT), bench.scaled(AGENT_COUNT)
    with closing(SqliteStore(bench.new_directory() / "console.db")) as store:
        world = AgentWorld(store, pending_per_host=0)
        modest = world.authority.member(name="modest")
        job_ids = _in_batches(world, job_count, _add_job)
        _in_batches(world, agent_count, partial(_add_agent, world.api.api_key))
        _in_batches(world, FEW_AGENTS, partial(_add_agent, world.authority.api_key(modest)))
        operator, few, many = (signed_in(world, who) for who in (None, modest, world.member))
        middle_id = sorted(job_ids)[job_count // 2]
        for name, (tab, path) in {
            "the operator's overview": (operator, "/"),
            f"the overview of a member with {FEW_AGENTS} agents": (few, "/"),
            f"the overview of a member with {agent_count:,} agents": (many, "/"),
            "the first page of jobs": (operator, "/jobs"),
            "a page halfway through": (operator, f"/jobs?cursor=id/{middle_id.lower()}"),
            "jobs by name": (operator, "/jobs?q=REPORT+9"),
            "jobs by id": (operator, f"/jobs?q={middle_id[:16]}"),
            "jobs with a rare status": (operator, "/jobs?status=paused"),
            "failing jobs by name": (operator, "/jobs?q=report&status=active&failing=1"),
            "runs": (operator, "/runs"),
            "runs to one host": (operator, "/runs?target=agent.example"),
            "the runs of a member with many agents": (many, "/runs"),
            "agents by name": (many, "/agents?q=agent+5"),
            "failing agents by name": (operator, "/agents?q=agent+0&failing=1"),
        }.items():
            tab.get(path)  # The first use of a template compiles it.
            durations_ms = [_time_ms(tab, path) for _ in range(READS)]
            slowest_ms, median_ms = max(durations_ms), statistics.median(durations_ms)
            yield Figure(
                f"{name}, among {job_count:,} jobs, slowest of {READS}",
                f"{slowest_ms:.1f} ms (median {median_ms:.1f} ms)",
                f"under {READ_LIMIT_MS} ms",
                slowest_ms < READ_LIMIT_MS,
            )


def _in_batches(world, count, add):
    def add_batch(first, tx):
        return [add(tx, number) for number in range(first, min(count, first + BATCH_SIZE))]

    firsts = range(0, count, BATCH_SIZE)
    return [added for first in firsts for added in world.engine.transact(partial(add_batch, first))]


def _add_job(tx, number):
    job, _ = add_job(tx, WEBHOOK_URL, cron(f"{number % 60} * * * *"))
    job.spec.name = f"Report {number}"
    if number % PAUSED_ONE_IN == 1:
        lifecycle.pause(tx, job, "paused_by_owner")
    return _save(tx, job, number)


def _add_agent(api_key, tx, number):
    caller = authenticate(tx, api_key)
    agent = create_agent(tx, caller, caller.home, {"name": f"Agent {number}"})
    job = create_schedule(tx, agent, {"schedule_key": "daily", "expression": "@daily"})
    return _save(tx, job, number)


def _save(tx, job, number):
    if number % FAILING_ONE_IN == 0:
        run = start_run(tx, job, None, tx.now_ms, "scheduled")
        lifecycle.end_run(tx, job, run, "failed", "http_400")
    save_job(tx, job)
    return job.id


def _time_ms(tab, path):
    started = time.perf_counter()
    page = tab.get(path)
    assert page.status == 200 and "Nothing matches" not in page.text
    return (time.perf_counter() - started) * 1000
