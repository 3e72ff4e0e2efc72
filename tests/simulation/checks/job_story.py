"""The history, sorted by job and read as plain JSON, so that no check leans on the core's model.

A check takes the simulation and a story, and yields a sentence for what it finds wrong.
"""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.simulation.history import Call, Finished, Sent, Write

_RUN_DEFAULTS = {
    "kind": "scheduled",
    "status": "pending",
    "missed_count": 0,
    "attempts": (),
    "final_reason": None,
}


class Revision(NamedTuple):
    """One write of a job."""

    process: str
    latest_clock_ms: int
    call: Call | None
    job: dict
    runs: list[dict]
    """Those open, and those that ended in this write, oldest first."""
    new_runs: list[dict]
    started: list[tuple[dict, int]]
    """Each run in which it starts an attempt, and that attempt's index."""

    @property
    def kind(self):
        return self.call.kind if self.call else None


@dataclass
class JobStory:
    job_id: str
    events: list[Revision | Sent | Finished] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)
    sends: list[Sent] = field(default_factory=list)
    runs: dict[str, dict] = field(default_factory=dict)
    """Each as last written."""
    tokens: dict[str, int] = field(default_factory=dict)
    """Each attempt's, with its place in the order in which they began."""

    def run_id_of(self, trigger):
        sent_as = trigger["delivery_id"]
        return next((run["id"] for run in self.runs.values() if delivery_id(run) == sent_as), None)

    def revise(self, write, job, ended_runs):
        runs = [_RUN_DEFAULTS | run for run in (*job["progress"].get("runs", ()), *ended_runs)]
        runs.sort(key=lambda run: run["scheduled_at_ms"])
        started = []
        for run in runs:
            for index, attempt in enumerate(run["attempts"]):
                attempt.setdefault("outcome", "scheduled")
                if "token" in attempt and attempt["token"] not in self.tokens:
                    self.tokens[attempt["token"]] = len(self.tokens)
                    started.append((run, index))
        new_runs = [run for run in runs if run["id"] not in self.runs]
        self.runs.update({run["id"]: run for run in runs})
        revision = Revision(
            write.process, write.latest_clock_ms, write.call, job, runs, new_runs, started
        )
        self.revisions.append(revision)
        self.events.append(revision)


def job_stories(history, kind=JobStory):
    stories = {}
    for event in history.events:
        if isinstance(event, Write):
            for record in event.change.put:
                partition, job_id = record.key
                if partition == "jobs":
                    ended = [r.body for r in event.change.put if r.key[0] == f"runs:{job_id}"]
                    story = stories.setdefault(job_id, kind(job_id))
                    story.revise(event, json.loads(record.body), map(json.loads, ended))
        elif isinstance(event, Sent):
            stories[event.body["job_id"]].sends.append(event)
            stories[event.body["job_id"]].events.append(event)
        else:
            for story in stories.values():
                story.events.append(event)
    return list(stories.values())


def judge(sim, stories, checks_of_each, checks_of_all):
    """Adds the runs to the totals, and returns the violations."""
    for story in stories:
        for run in story.runs.values():
            sim.totals["runs"] += 1
            sim.totals[f"runs_{run['status']}"] += 1
            sim.totals["runs_catchup"] += run["kind"] == "catchup"
            if run["final_reason"] and run["status"] in ("missed", "failed"):
                sim.totals[f"runs_{run['status']}_{run['final_reason']}"] += 1
            sim.totals["attempts_lost"] += sum(a["outcome"] == "lost" for a in run["attempts"])
        sim.totals["triggers"] += len(story.sends)
    found = [
        (check.__name__, f"{story.job_id}: {text}")
        for story in stories
        for check in checks_of_each
        if (text := next(check(sim, story), None))
    ]
    return found + [
        (check.__name__, text) for check in checks_of_all for text in check(sim, stories)
    ]


def delivery_id(run):
    return run.get("occurrence_id") or run["id"].replace("run_", "dlv_")
