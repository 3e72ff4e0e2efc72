"""Schedules that watch an API whose value keeps changing, and an owner who interferes."""

import json
from functools import partial
from random import Random

from agentcron.core.access.authority import Caller
from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents import schedules, setup
from agentcron.core.agents.agent import AGENTS
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.assembly import open_engine
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.job_repository import JOBS, save_job
from agentcron.core.management import requested_runs, run_log
from tests.simulation.actors import CIPHER, PUBLIC_URL
from tests.simulation.checks import attempts, retries, tallies, watches
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.history import Call
from tests.simulation.ports import HostClock
from tests.simulation.receivers import HOSTS, Receivers
from tests.support.agents import Authority
from tests.support.integrations import usable_integration

ACTIONS = {"run_now": 5, "rewatch": 2, "retry": 3, "halt": 1}

CHECKS_OF_EACH_SCHEDULE = (
    watches.a_check_belongs_to_its_holder,
    watches.only_a_change_wakes_and_every_change_does,
    watches.only_wake_ups_are_counted,
    attempts.never_early,
    attempts.committed_before_sent,
    attempts.ids_follow_from_the_occurrence,
    retries.a_lost_attempt_keeps_its_turn,
    tallies.a_miss_is_dated_when_it_is_found,
    tallies.job_tallies_equal_the_log,
)


class ChangingApi(Receivers):
    """It fails as webhooks do. Its values are 1, 11 and 111, so a size says which is meant."""

    def __init__(self, sim):
        super().__init__(sim)
        self.size = 1

    def answer(self, request):
        reply = super().answer(request)
        if request.method == "POST" or reply.status != 200:
            return reply
        if request.headers.get("If-None-Match") == (etag := f'"{self.size}"'):
            return reply._replace(status=304)
        body = json.dumps(dict.fromkeys("ab", int("1" * self.size))).encode()
        return reply._replace(body=body, headers={"etag": etag})


class WatchingWorkload:
    def __init__(self, sim):
        self._sim, self._random = sim, sim.random
        sim.receivers = self._api = ChangingApi(sim)

    def start(self):
        sim, random = self._sim, self._random
        self._set_up()
        duration_ms = sim.faults.end_ms - sim.now_ms
        for _ in range(random.randint(2, 8)):
            change = partial(setattr, self._api, "size", random.choice((1, 1, 2, 2, 3)))
            sim.after(random.randrange(duration_ms), change)
        for _ in range(random.randint(0, 6)):
            sim.after(random.randrange(duration_ms), partial(self.race, ()))

    def race(self, keys):
        job_ids = [name for _, name in keys if name in self._job_ids] or self._job_ids
        [kind] = self._random.choices(list(ACTIONS), list(ACTIONS.values()))
        self._act(kind, self._random.choice(job_ids))

    def unsettled(self):
        owed = []
        for record in self._sim.store.get([("jobs", name) for name in self._job_ids]).values():
            job = json.loads(record.body)
            watch = job["watch"]
            seen = watch.get("seen", {}).get("reading", {})
            told = seen.get("size_bytes"), watch.get("delivered_fingerprint")
            if job["progress"].get("runs") or told != (self._api.size, seen.get("fingerprint")):
                owed.append(f"{job['id']} has yet to deliver the API's last value")
        return owed

    def check(self):
        sim = self._sim
        stories = [story for story in job_stories(sim.history) if story.job_id in self._job_ids]
        for run in (run for story in stories for run in story.runs.values() if "check" in run):
            sim.totals[f"checks_{run['check'].get('result', 'cancelled')}"] += 1
            sim.totals["checks_lost"] += run["check"].get("losses", 0)
            sim.totals["checks_not_modified"] += run["check"].get("status_code") == 304
        return judge(sim, stories, CHECKS_OF_EACH_SCHEDULE, [tallies.service_tallies_equal_the_log])

    def _set_up(self):
        """Before any fault, and outside the history."""
        sim, random = self._sim, self._random
        seeded = Random(random.getrandbits(64))
        engine = open_engine(sim.store, HostClock(sim), CIPHER, sim.policy, PUBLIC_URL, seeded)
        organization = Authority(engine).organization()
        owner = Caller(None, Authority(engine).member(organization))

        def create_agent(tx):
            home = Workspace("organization_private", owner.holder.id, organization.id)
            agent = setup.create_agent(tx, owner, home, {"name": "Scout", "is_active": False})
            job = own_job(tx, agent)
            job.target.endpoint = new_endpoint(tx, f"https://{random.choice(HOSTS)}/hook", None)
            issue_secret(tx, job.target.secrets)
            save_job(tx, job)
            setup.update_agent(tx, agent, {"is_active": True})
            return agent.id

        def create_schedule(tx, key):
            fields = {
                "schedule_key": key,
                "expression": random.choice(("* * * * *", "@every 61s")),
                "retry_max_attempts": random.choice((1, 2, 2, 3)),
                "retry_base_sec": random.choice((1, 50, 100, 100)),
                "timeout_ms": random.choice((1000, 8000, 30_000)),
                "overlap": random.choice((None, "skip")),
                "watch": self._watch | {"select": "/a"},
            }
            return schedules.create_schedule(tx, tx.get(AGENTS, self._agent_id), fields).id

        self._agent_id = engine.transact(create_agent)
        api = usable_integration(engine, self._agent_id, f"https://{random.choice(HOSTS)}")
        self._watch = {"integration_id": api.id, "operation_id": "getStatus"}
        self._job_ids = [engine.transact(partial(create_schedule, key=key)) for key in "xy"]
        sim.wakes_changed()

    def _act(self, kind, job_id):
        def act(tx):
            agent, job = tx.get(AGENTS, self._agent_id), tx.get(JOBS, job_id)
            if kind in ("halt", "reset"):
                return setup.update_agent(tx, agent, {"halted": kind == "halt"})
            if kind == "rewatch":
                select = "/b" if job.watch.select == "/a" else "/a"
                watch = self._watch | {"select": select}
                return schedules.update_schedule(tx, agent, job, {"watch": watch})
            if kind == "run_now":
                return requested_runs.run_now(tx, job)
            runs = run_log.newest_first(tx, job)
            ids = (run.id for run in runs if run.status in ("failed", "superseded", "missed"))
            run = run_log.find_run(tx, job, next(ids, ""))
            return requested_runs.retry_run(tx, job, run)

        self._sim.perform(call := Call(kind), act)
        if kind == "halt" or (kind == "reset" and not call.acknowledged):
            # Later than any commit can land.
            self._sim.after(15_000, partial(self._act, "reset", job_id))
