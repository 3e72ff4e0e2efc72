"""Jobs that wake a command or a request for minutes at a time, and hand on what it answers."""

import json
from functools import partial

from msgspec.structs import replace

from agentcron.core.jobs.settings import PAID_DEFAULTS
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import declaring_targets, keyed, managing
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.targets.recipes import HttpTemplate, Recipe
from tests.simulation.checks import attempts, occurrences, paid_work, tallies
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.history import Call
from tests.simulation.workloads.jobs import JobsWorkload
from tests.simulation.workloads.timetables import random_timetable

_REQUEST = HttpTemplate(
    url="https://agent.example", headers={"Idempotency-Key": "{{delivery_id}}"}, body="{{prompt}}"
)
RECIPES = (
    Recipe(kind="command", argv=["agent"]),
    Recipe(kind="request", request=_REQUEST),
    Recipe(kind="notify", url="ntfy://phone.example/topic"),
)
"""Each is declared under the name of its kind."""
ACTIONS = ("pause", "resume")


def each_occurrence_is_recorded_once(sim, story):
    if "origin" not in story.revisions[0].job:
        yield from occurrences.each_occurrence_is_recorded_once(sim, story)


CHECKS_OF_EACH_JOB = (
    each_occurrence_is_recorded_once,
    attempts.ids_follow_from_the_occurrence,
    paid_work.each_wake_has_a_commit_of_its_own,
    paid_work.work_is_repeated_only_after_a_loss,
    paid_work.an_agent_that_is_away_is_waited_for,
    paid_work.a_healthy_worker_keeps_its_lease,
    paid_work.runs_of_one_job_do_not_overlap,
    paid_work.commands_wait_their_turn,
    tallies.job_tallies_equal_the_log,
)
CHECKS_OF_ALL_JOBS = (
    paid_work.every_answer_is_kept_and_handed_on_once,
    paid_work.the_first_failure_is_told_and_no_other_that_day,
)


class TargetsWorkload(JobsWorkload):
    def __init__(self, sim):
        super().__init__(sim)
        self._job_ids = []

    def start(self):
        sim = self._sim
        for recipe in RECIPES:
            declare = partial(declaring_targets.declare_target, name=recipe.kind, recipe=recipe)
            call = Call("declare", {"settings": {}})
            sim.after(0, partial(self._insist, partial(sim.operate, call, declare)))
        super().start()
        # Slow runs follow one another with no gap, so nothing would ever be settled.
        sim.after(sim.faults.end_ms - sim.now_ms + 60_000, self._pause_all)

    def race(self, keys):
        job_ids = [name for _, name in keys if name in self._job_ids] or self._job_ids
        if job_ids and self._random.random() < 0.3:
            job_id = self._random.choice(job_ids)
            self._manage("pause", job_id)
            delay_ms = self._random.choice((1, 2000, 20_000))
            self._sim.after(delay_ms, partial(self._manage, "resume", job_id))

    def unsettled(self):
        """A hand-on that was made just before the clocks' last step back is not due yet."""
        jobs = (json.loads(record.body) for record in self._sim.store.scan("jobs", limit=1000))
        waiting = [job["id"] for job in jobs if "origin" in job and job["status"] == "active"]
        return [*super().unsettled(), *(f"{job_id} has yet to hand on" for job_id in waiting)]

    def check(self):
        stories = job_stories(self._sim.history)
        return judge(self._sim, stories, CHECKS_OF_EACH_JOB, CHECKS_OF_ALL_JOBS)

    def _insist(self, operation):
        if operation() is None:
            self._sim.after(1000, partial(self._insist, operation))

    def _create(self):
        random = self._random
        timetable = random_timetable(random, self._sim.clients[0].clock.now_ms())
        target, key = random.choice(("command", "request")), f"key{random.getrandbits(32)}"
        fields = {
            "settings": replace(PAID_DEFAULTS, timeout_ms=random.choice((8000, 40_000, 100_000))),
            "then": random.choice((None, "notify", "notify", "command", "request")),
            "on_failure": random.choice((None, "notify")),
        }

        def create(tx):
            spec = Spec(schedule=parse_schedule(**timetable.request, now_ms=tx.now_ms), **fields)
            return keyed.ensure_job(tx, key, spec, keyed.declared_destination(tx, target, None)).id

        call = Call("create", {"timetable": timetable, "settings": {}})
        if job_id := self._sim.perform(call, create):
            self._job_ids.append(job_id)

    def _manage(self, kind, job_id):
        use_case = getattr(managing, kind)
        call = Call(kind, {"settings": {}})
        self._sim.perform(call, lambda tx: use_case(tx, keyed.any_job(tx, job_id)))

    def _pause_all(self):
        for record in self._sim.store.scan("jobs", limit=1000):
            if '"origin"' not in record.body:
                self._manage("pause", record.key[1])
