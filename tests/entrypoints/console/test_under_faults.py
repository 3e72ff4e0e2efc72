"""The simulation leaves jobs and runs in states that no example would think of."""

import re
from types import SimpleNamespace

import falcon.testing
import pytest

from agentcron.adapters.clock import ManualClock
from agentcron.core.agents.agent import AGENTS
from agentcron.core.assembly import open_engine
from agentcron.core.jobs.job_repository import JOBS, RUNS
from agentcron.core.jobs.trouble import trouble_of
from agentcron.core.listing.index import INDEX
from agentcron.core.listing.run_index import outcome_of
from agentcron.entrypoints.web import create_app
from tests.simulation.actors import CIPHER
from tests.simulation.runner import WORKLOADS
from tests.simulation.simulation import FAULTS_FOR_MS, Simulation
from tests.support.console import signed_in
from tests.support.world import PUBLIC_URL

SEEDS = range(3)


def halfway(seed, workload):
    sim = Simulation(seed, [workload])
    sim.faults.schedule()
    sim.workloads[0].start()
    sim.run_for(FAULTS_FOR_MS // 2)
    return open_engine(sim.store, ManualClock(sim.wall_ms), CIPHER, sim.policy, PUBLIC_URL)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_index_is_true_and_every_page_renders(workload):
    seen = set()
    for seed in SEEDS:
        engine = halfway(seed, WORKLOADS[workload])
        check_index(engine)
        seen |= visit_every_page(engine)
    assert any("/runs/" in path for path in seen)


def check_index(engine):
    tx = engine.begin(engine.clock.now_ms())
    jobs = [job for job in tx.scan(JOBS) if job.origin is None]
    agents = [agent for agent in tx.scan(AGENTS) if not agent.configuration.deleted]
    entries = {
        (row.key[0].removeprefix("index:"), INDEX.decode(row).id)
        for row in engine.store.dump()
        if row.key[0].startswith("index:")
    }
    assert {entry for entry in entries if entry[0].startswith("jobs/")} == {
        (f"jobs/{job.status}", job.id) for job in jobs if not job.owner
    }
    failing = {id_ for section, id_ in entries if section.startswith("failing")}
    assert failing == {job.id for job in jobs if trouble_of(job)}
    in_all = {
        (row.key[0].removeprefix("run-index:all/"), row.key[1])
        for row in engine.store.dump()
        if row.key[0].startswith("run-index:all/")
    }
    runs = [run for job in jobs for run in (*tx.scan(RUNS, job.id), *job.progress.runs)]
    assert in_all == {(outcome_of(it), it.id) for it in runs if it.listed_as or it.final_at_ms}
    listed = [id_ for section, id_ in entries if section.startswith("agents/all/")]
    assert sorted(listed) == sorted(agent.id for agent in agents)


def visit_every_page(engine):
    client = falcon.testing.TestClient(create_app(engine))
    tab = signed_in(SimpleNamespace(engine=engine, client=client))
    waiting, seen = {"/", "/runs", "/runs/retry", "/spend"}, set()
    while waiting:
        page = tab.get(path := waiting.pop())
        assert page.status == 200 and not re.search(r"\bNone\b", page.text), path
        seen.add(path)
        waiting |= set(re.findall(r'href="/console(/(?:jobs|agents)[\w/-]*)"', page.html)) - seen
    return seen
