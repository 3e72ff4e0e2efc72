"""Paid work is not repeated without cause, and what it answered is kept and handed on."""

import json
from collections import Counter

from tests.simulation.actors import CIPHER
from tests.simulation.checks.job_story import Revision, delivery_id
from tests.simulation.history import Woke, Write
from tests.simulation.paid_agents import answer_to, has_begun


def each_wake_has_a_commit_of_its_own(_sim, story):
    allowed = {}
    for event in story.events:
        if isinstance(event, Revision):
            for run, index in event.started:
                allowed[run["attempts"][index]["token"]] = event.process, delivery_id(run)
        elif isinstance(event, Woke) and event.token in story.tokens:
            process, committed = allowed.pop(event.token, (None, None))
            if process != event.process or event.delivery_id not in (None, committed):
                yield f"{event.process} woke {event.delivery_id} with no commit of its own"


def work_is_repeated_only_after_a_loss(_sim, story):
    """No job here asks for retries. A notification costs nothing, and has no delivery id."""
    begun = Counter(woke.delivery_id for woke in _wakes(story) if has_begun(woke.reply))
    for run in story.runs.values():
        lost = sum(attempt["outcome"] == "lost" for attempt in run["attempts"])
        if (times := begun[delivery_id(run)]) > 1 + lost:
            yield f"{run['id']} was begun {times} times, with {lost} attempts lost"


def an_agent_that_is_away_is_waited_for(_sim, story):
    """No seed lasts the day for which it is."""
    # A stalled worker's request can arrive after the attempt that replaced it.
    wakes = sorted(_wakes(story), key=lambda woke: story.tokens[woke.token])
    latest = {woke.delivery_id: woke for woke in wakes}
    for run in story.runs.values():
        woke = latest.get(delivery_id(run))
        if run["status"] == "failed" and woke and not has_begun(woke.reply):
            yield f"{run['id']} failed, though its agent never began"


def a_healthy_worker_keeps_its_lease(sim, story):
    for run in () if sim.faults.kinds else story.runs.values():
        if any(attempt["outcome"] == "lost" for attempt in run["attempts"]):
            yield f"{run['id']} was taken for lost with no fault"


def runs_of_one_job_do_not_overlap(_sim, story):
    for revision in story.revisions:
        if (
            sum(
                run["attempts"][-1]["outcome"] == "in_flight"
                for run in revision.runs
                if run["attempts"]
            )
            > 1
        ):
            yield "two runs were in flight at once"


def commands_wait_their_turn(sim, story):
    for woke in _wakes(story):
        if woke.kind == "command" and woke.beside >= sim.policy.max_commands:
            yield f"{woke.process} ran a command beside {woke.beside} others"


def every_answer_is_kept_and_handed_on_once(sim, stories):
    kept = {
        record.key[1]: CIPHER.unseal(json.loads(record.body).get("text", ""))
        if '"text"' in record.body
        else ""
        for event in sim.history.events
        if isinstance(event, Write)
        for record in event.change.put
        if record.key[0].startswith("results")
    }
    hand_ons = {}
    for story in stories:
        if (origin := story.revisions[0].job.get("origin")) and origin["purpose"] == "then":
            hand_ons.setdefault(origin["run_id"], []).append(story)
    for story in stories:
        job = story.revisions[-1].job
        if job["target"]["kind"] == "notify" or job["status"] == "deleted":
            continue
        for run in (run for run in story.runs.values() if run["status"] == "succeeded"):
            answers = {
                answer_to(w.token) for w in _wakes(story) if w.delivery_id == delivery_id(run)
            }
            if (text := kept.get(run["id"])) not in answers:
                yield f"{run['id']} keeps {text!r}, which its agent never said"
            elif "then" in job["spec"]:
                sim.totals["results_handed_on"] += 1
                heard = [{w.prompt for w in _wakes(each)} for each in hand_ons.get(run["id"], ())]
                if heard != [{text}]:
                    yield f"the result of {run['id']} was handed on as {heard}"


def the_first_failure_is_told_and_no_other_that_day(sim, stories):
    origins = (story.revisions[0].job.get("origin", {}) for story in stories)
    told = Counter(it["job_id"] for it in origins if it.get("purpose") == "on_failure")
    for story in stories:
        job, times = story.revisions[-1].job, told[story.job_id]
        has_failed = any(run["status"] == "failed" for run in story.runs.values())
        sim.totals["failures_told"] += times
        is_owed = has_failed and "on_failure" in job["spec"] and job["status"] != "deleted"
        if times > 1 or (is_owed and not times):
            yield f"the failures of {story.job_id} were told {times} times"


def _wakes(story):
    return [it for it in story.events if isinstance(it, Woke) and it.token in story.tokens]
