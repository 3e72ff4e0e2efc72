"""Owners who set up agents and change their schedules, and an operator who halts and resets."""

import json
from functools import partial

from agentcron.core.access.authority import ORGANIZATIONS, Caller, Member, Organization
from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents import halts, schedules, setup
from agentcron.core.agents.agent import AGENTS
from agentcron.core.agents.agent_repository import no_such_agent, own_job
from agentcron.core.jobs.credentials import issue_secret
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.job_repository import save_job
from agentcron.core.ports.store import Change
from agentcron.core.storage import ledger
from tests.simulation.actors import KilledAfterOneCommit
from tests.simulation.checks import attempts, claims, retries, tallies, writes
from tests.simulation.checks.agent_story import schedule_stories
from tests.simulation.checks.job_story import judge
from tests.simulation.history import Call
from tests.simulation.receivers import HOSTS
from tests.simulation.workloads.timetables import random_named_timetable, random_primary_timetable

ORGANIZATION = "acme"
OWNER = Caller(None, Member("ada", "Ada"))

ON_A_SCHEDULE = {"relabel": 4, "retime": 5, "disable": 4, "enable": 4, "delete_schedule": 1}
ON_AN_AGENT = {"deactivate": 3, "halt": 3, "set_primary": 2, "move": 1, "delete_agent": 0.3}
ACTIONS = {**ON_A_SCHEDULE, **ON_AN_AGENT, "halt_organization": 5, "create_schedule": 3}
UNDONE_BY = {"disable": "enable", "deactivate": "activate", "halt": "reset"}
UNDO_AFTER_MS = (1, 2000, 20_000, 70_000)

CHECKS_OF_EACH_SCHEDULE = (
    claims.nothing_is_claimed_once_stopped,
    claims.a_halt_cancels_retries,
    claims.retries_wait_while_inactive,
    claims.only_a_spent_timer_makes_room,
    claims.nothing_fenced_is_dispatched,
    claims.no_instant_is_recorded_twice,
    claims.claims_follow_the_timetable,
    claims.claimed_runs_are_delivered,
    attempts.one_delivery_id_per_occurrence,
    attempts.never_early,
    attempts.committed_before_sent,
    attempts.no_duplicate_without_a_fault,
    attempts.finishing_records_what_was_sent,
    writes.results_are_never_overwritten,
    attempts.ids_follow_from_the_occurrence,
    retries.a_lost_attempt_keeps_its_turn,
    retries.retries_last_as_long_as_the_settings_say,
    tallies.a_miss_is_dated_when_it_is_found,
    tallies.job_tallies_equal_the_log,
)
CHECKS_OF_ALL_SCHEDULES = (
    claims.receipts_commit_with_their_effects,
    tallies.service_tallies_equal_the_log,
)


class AgentsWorkload:
    def __init__(self, sim):
        self._sim, self._random = sim, sim.random
        self._targets = {}
        """By job: its agent's id, and its schedule's unless it is the primary cadence."""

    def start(self):
        sim, random = self._sim, self._random
        organization = Organization(ORGANIZATION, "Acme")
        record = ORGANIZATIONS.encode(ORGANIZATIONS.key(ORGANIZATION), "first", organization)
        sim.store.commit([Change({}, [record])])
        for number in range(random.randint(1, 2)):
            sim.after(random.randrange(50), partial(self._set_up, f"Agent {number}"))
        for _ in range(random.randint(2, 6)):
            sim.after(random.randrange(sim.faults.end_ms - sim.now_ms), partial(self.race, ()))

    def race(self, keys):
        """Change a schedule or its agent now: for choice, one that a process is writing."""
        job_ids = [name for _, name in keys if name in self._targets] or list(self._targets)
        if job_ids:
            [kind] = self._random.choices(list(ACTIONS), list(ACTIONS.values()))
            if kind == "halt_organization":
                self._halt_organization()
            elif kind == "create_schedule":
                agent_id, _ = self._targets[self._random.choice(job_ids)]
                self._create_schedule(agent_id, f"key{self._random.getrandbits(32)}")
            else:
                self._manage(kind, self._random.choice(job_ids))

    def unsettled(self):
        owed = []
        for record in self._sim.store.scan("jobs", limit=1000):
            job = json.loads(record.body)
            is_held = not self._is_active(job["owner"]["agent_id"])
            last_attempts = [run["attempts"][-1] for run in job["progress"].get("runs", ())]
            if any("token" in attempt or not is_held for attempt in last_attempts):
                owed.append(f"{job['id']} has an open run")
            if (
                "next_run_at_ms" in job["progress"]
                and job["progress"]["next_run_at_ms"] <= self._sim.wall_ms
            ):
                owed.append(f"{job['id']} has an occurrence due")
            if "next_run_at_ms" in job["progress"] and record.wake_at_ms is None:
                owed.append(f"{job['id']} will never wake")
        return owed

    def check(self):
        sim, stories = self._sim, schedule_stories(self._sim.history)
        for story in stories:
            for step in story.steps:
                sim.totals["fences"] += step.fences
                if step.claims:
                    sim.totals[f"claims_{step.revision.job['spec']['schedule']['kind']}"] += 1
        return judge(sim, stories, CHECKS_OF_EACH_SCHEDULE, CHECKS_OF_ALL_SCHEDULES)

    def _is_active(self, agent_id):
        [record] = self._sim.store.get([("agents", agent_id)]).values()
        return json.loads(record.body)["configuration"]["is_active"]

    def _set_up(self, name):
        sim, random = self._sim, self._random
        primary, url = random_primary_timetable(random), f"https://{random.choice(HOSTS)}/hook"
        call = Call("create_agent", {"timetable": primary, "enabled": True})

        def create(tx):
            home = Workspace("organization_private", OWNER.holder.id, ORGANIZATION)
            fields = {"name": name, "is_active": False, **primary.request}
            agent = setup.create_agent(tx, OWNER, home, fields)
            job = own_job(tx, agent)
            job.target.endpoint = new_endpoint(tx, url, None)
            issue_secret(tx, job.target.secrets)
            save_job(tx, job)
            call.details.update(agent_id=agent.id, job_id=job.id)
            return job.id

        if job_id := sim.perform(call, create):
            self._targets[job_id] = call.details["agent_id"], None
            for number in range(random.randint(1, 3)):
                self._create_schedule(call.details["agent_id"], f"key{number}")
            for kind in ("move", "activate"):
                sim.after(random.choice((0, 0, 30_000)), partial(self._manage, kind, job_id))

    def _create_schedule(self, agent_id, key):
        timetable = self._named_timetable()
        call = Call("create_schedule", {"timetable": timetable, "enabled": True})

        def create(tx, agent):
            job = schedules.create_schedule(tx, agent, {"schedule_key": key, **timetable.request})
            call.details["job_id"] = job.id
            return job.id, job.named.id

        if created := self._perform(call, agent_id, create):
            job_id, schedule_id = created
            self._targets[job_id] = agent_id, schedule_id

    def _manage(self, kind, job_id):
        sim, random = self._sim, self._random
        agent_id, schedule_id = self._targets[job_id]
        if kind not in ON_A_SCHEDULE:
            call = self._change_agent(kind, agent_id)
        elif schedule_id:
            call = self._change_schedule(kind, job_id)
        else:
            return
        # Owners restart what they stopped, and try again, or most seeds would soon fall silent.
        is_failed_restart = kind in UNDONE_BY.values() and not call.acknowledged
        following = kind if is_failed_restart else UNDONE_BY.get(kind)
        if following and sim.faults.are_on and random.random() < 0.9:
            sim.after(random.choice(UNDO_AFTER_MS), partial(self._manage, following, job_id))

    def _change_schedule(self, kind, job_id):
        agent_id, schedule_id = self._targets[job_id]
        details, fields = {"job_id": job_id}, {}
        if kind == "relabel":
            fields["instruction"] = f"Said at {self._sim.now_ms}"
        else:
            details["enabled"] = fields["enabled"] = kind in ("enable", "retime")
        if kind == "retime":
            details["timetable"] = self._named_timetable()
            fields |= details["timetable"].request

        def change(tx, agent):
            job = schedules.find_schedule(tx, agent, schedule_id)
            if kind == "delete_schedule":
                return schedules.delete_schedule(tx, agent, job)
            return schedules.update_schedule(tx, agent, job, fields)

        self._perform(call := Call(kind, details), agent_id, change)
        return call

    def _change_agent(self, kind, agent_id):
        details = {}
        match kind:
            case "halt":
                change = halts.halt_agent
            case "reset":
                change = halts.reset_agent
            case "move":
                details["team"] = team = self._random.choice(("red", "blue"))
                change = partial(setup.move, destination=Workspace("team", team, ORGANIZATION))
            case "set_primary":
                details["timetable"] = primary = random_primary_timetable(self._random)
                [details["job_id"]] = [j for j, t in self._targets.items() if t == (agent_id, None)]
                change = partial(setup.update_agent, fields=primary.request)
            case "delete_agent":
                change = partial(setup.update_agent, fields={"deleted": True})
            case _:
                change = partial(setup.update_agent, fields={"is_active": kind == "activate"})
        self._perform(call := Call(kind, details), agent_id, change)
        return call

    def _perform(self, call, agent_id, change):
        """With a receipt, so that even a call that changes nothing has its place in the history."""
        call.details["agent_id"] = agent_id
        key = str(self._random.getrandbits(64))

        def use_case(tx):
            agent = tx.get(AGENTS, agent_id)
            if agent.configuration.deleted:
                raise no_such_agent()
            once = ledger.once(tx, "owner", key, [], lambda: ledger.Outcome(200, change(tx, agent)))
            return once[0].body

        return self._sim.perform(call, use_case)

    def _halt_organization(self):
        is_killed = self._sim.faults.kinds and self._random.random() < 0.6

        def halt(engine):
            engine = KilledAfterOneCommit(engine) if is_killed else engine
            return halts.halt_organization(engine, ORGANIZATION)

        self._sim.operate(Call("halt_organization"), halt)
        self._sim.after(self._random.choice(UNDO_AFTER_MS), self._reset_organization)

    def _reset_organization(self):
        """The operator runs it until it finishes."""
        reset = partial(halts.reset_organization, organization_id=ORGANIZATION)
        if self._sim.operate(Call("reset_organization"), reset) is None:
            self._sim.after(5000, self._reset_organization)

    def _named_timetable(self):
        return random_named_timetable(self._random, self._sim.clients[0].clock.now_ms())
