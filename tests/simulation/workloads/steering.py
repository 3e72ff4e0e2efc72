"""Owners of steerable jobs, loops, long work and inboxes, who edit, pause, run and retry them."""

import json
from functools import partial
from itertools import count

from msgspec import structs

from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.options import Options
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import editing, managing, registration, requested_runs, run_log
from agentcron.core.schedules.parsing import parse_schedule
from agentcron.core.targets.inbox import INBOX
from tests.simulation.checks import attempts, directives, limits, retries, tallies, work
from tests.simulation.checks.job_story import job_stories, judge
from tests.simulation.checks.steering_story import SteeringStory
from tests.simulation.history import Call
from tests.simulation.receivers import HOSTS
from tests.simulation.workloads.doers import Consumers, Doers
from tests.simulation.workloads.timetables import random_timetable

SETTINGS = {
    "max_runs": (None, None, None, 2, 4),
    "retry_max_attempts": (1, 1, 2, 4),
    "retry_base_sec": (1, 10, 50),
    "retry_max_backoff_sec": (5, 70),
    "retry_away_sec": (0, 0, 0, 30),
    "timeout_ms": (1000, 8000),
}
OPTIONS = {
    "steerable": (True,) * 9 + (False,),
    "max_runs_per_day": (None, None, None, 2, 4),
    "completion_timeout_sec": (None, 20, 100),
    "overlap": (None, "skip", "allow"),
    "jitter_sec": (0, 0, 0, 40),
}
ACTIONS = {"pause": 2, "resume": 2, "edit": 4, "run_now": 3, "retry": 5, "take": 5}
DRAIN_EVERY_MS = 5000

CHECKS_OF_EACH_JOB = (
    directives.a_directive_applies_once,
    directives.the_owner_outranks_a_directive,
    directives.only_what_was_asked_is_applied,
    directives.a_loop_outlives_failure,
    directives.notes_last_and_are_sealed,
    limits.occurrences_keep_their_spacing,
    limits.limits_hold,
    limits.withheld_for_a_true_cause,
    limits.run_numbers_have_no_gaps,
    limits.one_delivery_id_per_run,
    work.one_consumer_holds_a_trigger,
    work.an_untaken_trigger_uses_nothing,
    work.work_ends_by_its_rules,
    attempts.never_early,
    attempts.committed_before_sent,
    attempts.finishing_records_what_was_sent,
    attempts.ids_follow_from_the_occurrence,
    retries.a_lost_attempt_keeps_its_turn,
    tallies.a_miss_is_dated_when_it_is_found,
    tallies.job_tallies_equal_the_log,
)
CHECKS_OF_ALL_JOBS = (work.acknowledged_changes_were_made, tallies.service_tallies_equal_the_log)


class SteeringWorkload:
    def __init__(self, sim):
        self._sim, self._random = sim, sim.random
        self._tokens, self._consumers = {}, {}
        self._edit_numbers = count()
        self._consumers_have_left = False
        sim.receivers = self._doers = Doers(sim)

    def start(self):
        sim, random = self._sim, self._random
        duration_ms = sim.faults.end_ms - sim.now_ms
        for _ in range(3):
            sim.after(random.randrange(50), self._create)
        for _ in range(random.randint(0, 10)):
            sim.after(random.randrange(duration_ms), partial(self.race, ()))
        sim.after(duration_ms, self._drain)

    def race(self, keys):
        """Act on a job now: for choice, one that a process is in the middle of writing."""
        job_ids = [name for _, name in keys if name in self._tokens] or list(self._tokens)
        if job_ids:
            [kind] = self._random.choices(list(ACTIONS), list(ACTIONS.values()))
            self._act(kind, self._random.choice(job_ids))

    def unsettled(self):
        owed = []
        for record in self._sim.store.scan("jobs", limit=1000):
            job = json.loads(record.body)
            runs = job["progress"].get("runs", ())
            if not all(self._may_wait(job, run) for run in runs):
                owed.append(f"{job['id']} has an open run")
            if job["status"] != "active":
                continue
            if record.wake_at_ms is None:
                owed.append(f"{job['id']} will never wake")
            elif not runs and job["progress"].get("next_run_at_ms", 0) <= self._sim.wall_ms:
                owed.append(f"{job['id']} has an occurrence due")
        return owed

    def check(self):
        stories = job_stories(self._sim.history, SteeringStory)
        self._sim.totals.update(name for story in stories for name in story.happenings())
        return judge(self._sim, stories, CHECKS_OF_EACH_JOB, CHECKS_OF_ALL_JOBS)

    def _may_wait(self, job, run):
        """A trigger may lie in an inbox if nobody is asking, or a limit forbids taking it."""
        attempt = run["attempts"][-1]
        if "offered_at_ms" not in attempt or "outcome" in attempt:
            return False
        caps = (
            job["spec"]["settings"]["max_runs"],
            job["spec"].get("options", {}).get("max_runs_per_day"),
        )
        is_used_up = any(cap and job["progress"].get("run_count", 0) >= cap for cap in caps)
        # A job whose creation went unacknowledged has no consumers: nobody got its token.
        is_unattended = self._consumers_have_left or job["id"] not in self._consumers
        return is_unattended or (is_used_up and not run["number"])

    def _drain(self):
        for consumers in self._consumers.values():
            consumers.take()
        if self.unsettled():
            self._sim.after(DRAIN_EVERY_MS, self._drain)
        else:
            self._consumers_have_left = True

    def _create(self):
        random = self._random
        is_inbox = random.random() < 0.4
        fields = self._some_fields([*SETTINGS, *OPTIONS, "ends_at_ms", "timetable"])
        fields["catchup_policy"] = random.choice(("skip", "run_once", "run_once", "run_all"))
        url = f"https://{random.choice(HOSTS)}/hook"

        def create(tx):
            spec = _with(Spec(schedule=None, settings=DeliverySettings()), fields, tx.now_ms)
            job = registration.new_job(tx, spec)
            if is_inbox:
                job.target.kind = INBOX
            else:
                job.target.endpoint = new_endpoint(tx, url, None)
            return job.id, registration.issue_credentials(tx, job).management_token

        if created := self._sim.perform(Call("create", {"fields": fields}), create):
            job_id, token = created
            self._tokens[job_id] = token
            if is_inbox:
                self._consumers[job_id] = Consumers(self._sim, self._doers, job_id, token)
                self._consumers[job_id].keep_asking()

    def _some_fields(self, names):
        random, now_ms = self._random, self._sim.clients[0].clock.now_ms()
        kind = random.choice(("cron", "interval", "once", "once"))
        choices = SETTINGS | OPTIONS
        choices["ends_at_ms"] = None, None, None, now_ms + random.randint(100_000, 400_000)
        choices["timetable"] = [random_timetable(random, now_ms, kind).request]
        return {name: random.choice(choices[name]) for name in names}

    def _act(self, kind, job_id):
        sim, random, fields = self._sim, self._random, {}
        if kind == "take":
            if job_id in self._consumers:
                self._consumers[job_id].take()
            return
        if kind == "edit":
            names = random.sample([*SETTINGS, *OPTIONS, "ends_at_ms", "timetable"], 2)
            fields = self._some_fields(names) | {"name": f"edit {next(self._edit_numbers)}"}
        use_case = {
            "pause": managing.pause,
            "resume": managing.resume,
            "edit": partial(_edit, fields=fields),
            "run_now": requested_runs.run_now,
            "retry": partial(_send_again, pick=random.randrange(6)),
        }[kind]
        sim.perform(
            Call(kind, {"fields": fields}),
            lambda tx: use_case(tx, managing.managed_job(tx, job_id, self._tokens[job_id])),
        )
        if kind == "pause" and sim.faults.are_on and random.random() < 0.9:
            sim.after(random.choice((1, 1, 2000, 30_000)), partial(self._act, "resume", job_id))


def _edit(tx, job, fields):
    spec = structs.replace(job.spec, name=fields["name"])
    editing.edit(tx, job, _with(spec, fields, tx.now_ms))


def _send_again(tx, job, pick):
    """Any run that has ended without success, whether or not the core should allow it."""
    runs = run_log.newest_first(tx, job)
    ids = [run.id for run in runs if run.status not in ("pending", "succeeded")] or [""]
    requested_runs.retry_run(tx, job, run_log.find_run(tx, job, ids[pick % len(ids)]))


def _with(spec, fields, now_ms):
    def own(kind):
        return {name: fields[name] for name in kind.__struct_fields__ if name in fields}

    request = fields.get("timetable")
    return structs.replace(
        spec,
        schedule=parse_schedule(**request, now_ms=now_ms) if request else spec.schedule,
        settings=structs.replace(spec.settings, **own(DeliverySettings)),
        options=structs.replace(spec.options, **own(Options)),
    )
