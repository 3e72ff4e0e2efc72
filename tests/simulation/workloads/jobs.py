"""Owners who create jobs of every kind, and then pause, resume, edit and delete them."""

import json
from functools import partial

from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing, managing, registration
from agentcron.core.schedules.parsing import parse_schedule
from tests.simulation.checks import attempts, occurrences, retries, tallies, writes
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.history import Call
from tests.simulation.receivers import HOSTS
from tests.simulation.workloads.timetables import random_timetable

SETTINGS = {
    "max_runs": (None, None, None, 2, 4, 7),
    "catchup_policy": ("skip", "run_once", "run_all"),
    "catchup_window_sec": (0, 100, 300),
    "retry_max_attempts": (1, 2, 4),
    "retry_base_sec": (1, 10, 50),
    "retry_max_backoff_sec": (5, 70),
    "retry_away_sec": (0, 0, 1, 1, 200),
    "timeout_ms": (1000, 3000, 8000),
}
ACTIONS = {"pause": 6, "resume": 2, "edit": 10, "delete": 1}

CHECKS_OF_EACH_JOB = (
    occurrences.each_occurrence_is_recorded_once,
    occurrences.misses_have_true_causes,
    occurrences.run_numbers_have_no_gaps,
    attempts.one_delivery_id_per_occurrence,
    attempts.delivered_at_least_once,
    attempts.never_early,
    attempts.committed_before_sent,
    attempts.no_duplicate_without_a_fault,
    attempts.finishing_records_what_was_sent,
    writes.acknowledged_writes_survive,
    writes.nothing_is_dispatched_once_stopped,
    writes.results_are_never_overwritten,
    attempts.ids_follow_from_the_occurrence,
    retries.a_lost_attempt_keeps_its_turn,
    retries.retries_last_as_long_as_the_settings_say,
    tallies.a_miss_is_dated_when_it_is_found,
    tallies.job_tallies_equal_the_log,
)
CHECKS_OF_ALL_JOBS = (
    writes.acknowledged_writes_were_made,
    tallies.service_tallies_equal_the_log,
)


class JobsWorkload:
    def __init__(self, sim):
        self._sim, self._random = sim, sim.random
        self._tokens = {}

    def start(self):
        sim, random = self._sim, self._random
        duration_ms = sim.faults.end_ms - sim.now_ms
        for _ in range(random.randint(3, 5)):
            sim.after(random.randrange(random.choice((50, 50, duration_ms // 2))), self._create)
        for _ in range(random.randint(0, 4)):
            sim.after(random.randrange(duration_ms), partial(self.race, ()))

    def race(self, keys):
        """Change a job now: for choice, one that a process is in the middle of writing."""
        job_ids = [name for _, name in keys if name in self._tokens] or list(self._tokens)
        if job_ids:
            [kind] = self._random.choices(list(ACTIONS), list(ACTIONS.values()))
            self._manage(kind, self._random.choice(job_ids))

    def unsettled(self):
        owed = []
        for record in self._sim.store.scan("jobs", limit=1000):
            job = json.loads(record.body)
            if not all(self._may_wait(job, run) for run in job["progress"].get("runs", ())):
                owed.append(f"{job['id']} has an open run")
            if job["status"] == "active" and job["progress"]["next_run_at_ms"] <= self._sim.wall_ms:
                owed.append(f"{job['id']} has an occurrence due")
            if job["status"] == "active" and record.wake_at_ms is None:
                owed.append(f"{job['id']} will never wake")
        return owed

    def check(self):
        sim, stories = self._sim, job_stories(self._sim.history)
        return judge(sim, stories, CHECKS_OF_EACH_JOB, CHECKS_OF_ALL_JOBS)

    def _may_wait(self, _job, _run):
        return False

    def _create(self):
        random = self._random
        timetable = random_timetable(random, self._sim.clients[0].clock.now_ms())
        settings = {name: random.choice(values) for name, values in SETTINGS.items()}
        url = f"https://{random.choice((HOSTS[0], *HOSTS))}/hook"

        def create(tx):
            schedule = parse_schedule(**timetable.request, now_ms=tx.now_ms)
            spec = Spec(schedule=schedule, settings=DeliverySettings(**settings))
            job = registration.new_job(tx, spec)
            job.target.endpoint = new_endpoint(tx, url, None)
            return job.id, registration.issue_credentials(tx, job).management_token

        call = Call("create", {"timetable": timetable, "settings": settings})
        if created := self._sim.perform(call, create):
            job_id, self._tokens[job_id] = created
            # Chance alone seldom pauses a timer across its time.
            if timetable.timer_ms and random.random() < 0.4:
                self._sim.after(random.randrange(30_000), partial(self._manage, "pause", job_id))

    def _manage(self, kind, job_id):
        random, changes = self._random, {}
        if kind == "edit":
            names = random.sample(list(SETTINGS), 2)
            changes = {name: random.choice(SETTINGS[name]) for name in names}
            use_case = partial(editing.change_settings, changes=changes)
        else:
            use_case = getattr(managing, kind)
        self._sim.perform(
            Call(kind, {"settings": changes}),
            lambda tx: use_case(tx, managing.managed_job(tx, job_id, self._tokens[job_id])),
        )
        if kind == "pause" and self._sim.faults.are_on and random.random() < 0.85:
            delay_ms = random.choice((1, 2000, 20_000, 70_000, 150_000))
            self._sim.after(delay_ms, partial(self._manage, "resume", job_id))
