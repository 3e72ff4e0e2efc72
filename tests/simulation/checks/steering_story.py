"""A job's story as steps, each with what stood before it and what the owner had asked for."""

from functools import cached_property
from typing import NamedTuple

from tests.simulation.checks.job_story import JobStory, Revision

NOTE_PREFIX = "cursor at "
SPACING_MS = 60_000


class Step(NamedTuple):
    write: Revision
    job_before: dict
    runs_before: dict[str, dict]
    fields: dict
    """The job as its owner's calls describe it, this one included."""

    @property
    def details(self):
        return self.write.call.details if self.write.call else {}

    @property
    def edited(self):
        return self.details.get("fields", {})

    @property
    def is_loop(self):
        return self.fields["steerable"] and "run_at" in self.fields["timetable"]

    def before(self, run):
        return self.runs_before.get(run["id"], {})

    @property
    def numbered(self):
        """The runs that begin to count in this write."""
        return [r for r in self.write.runs if r["number"] and not self.before(r).get("number")]

    @property
    def steered(self):
        """The runs whose time or stop is applied in this write."""
        return [r for r in self.write.runs if effect(r) and effect(r) != effect(self.before(r))]

    @property
    def ended(self):
        return [run for run in self.write.runs if run["status"] != "pending"]


class SteeringStory(JobStory):
    @cached_property
    def steps(self):
        steps, job, runs, fields = [], {"progress": {}, "failures": {}}, {}, {}
        for write in self.revisions:
            fields = fields | (write.call.details.get("fields", {}) if write.call else {})
            steps.append(Step(write, job, runs, fields))
            job, runs = write.job, runs | {run["id"]: run for run in write.runs}
        return steps

    @property
    def triggers(self):
        taken = [step.details["trigger"] for step in self.steps if step.write.kind == "take"]
        return [*(sent.body for sent in self.sends), *taken]

    def happenings(self):
        """For the totals, which show that the checks had something to judge."""
        for step in self.steps:
            for run in step.steered:
                kind = "loop" if step.is_loop else "timetable"
                yield "steered_stop" if effect(run) == "stop" else f"steered_{kind}"
            for run in step.write.runs:
                if (status := step.before(run).get("status", "pending")) != "pending":
                    yield f"sent_again_{status}"
            if step.write.kind in ("take", "complete"):
                yield f"counted_{step.write.kind}"
        for run in self.runs.values():
            if run.get("steering", {}).get("not_applied"):
                yield "steering_not_applied"
            for attempt in run["attempts"]:
                if attempt.get("accepted") and "error" in attempt:
                    yield f"attempts_{attempt['error']}"


def effect(run):
    """The time that the run says it set, "stop", or None."""
    result = run.get("steering", {})
    return "stop" if result.get("stopped") else result.get("next_at_ms")
