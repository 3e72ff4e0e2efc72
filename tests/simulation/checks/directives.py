"""A directive does what it asks, once, unless the owner has spoken since."""

import json
from datetime import datetime

from tests.simulation.actors import CIPHER
from tests.simulation.checks.steering_story import NOTE_PREFIX, SPACING_MS, effect

FIRST_PACE_MS = 3_600_000


def a_directive_applies_once(_sim, story):
    steered = set()
    for step in story.steps:
        for run in step.write.runs:
            if run["id"] in steered and effect(run) != effect(step.before(run)):
                yield f"{run['id']} steered again, from {effect(step.before(run))} to {effect(run)}"
        steered.update(run["id"] for run in step.steered)

        # The job must bear out what its runs say.
        before, job, effects = step.job_before, step.write.job, list(map(effect, step.steered))
        was_stopped, is_stopped = (
            each.get("status_reason") == "stopped_by_reply" for each in (before, job)
        )
        if (is_stopped and not was_stopped) != ("stop" in effects):
            yield f"its runs applied {effects}, and it is {job['status']}"
        was_ms, at_ms = (
            each["progress"].get("steering", {}).get("at_ms") for each in (before, job)
        )
        if at_ms not in (was_ms, None, *effects) and not step.is_loop:
            yield f"it was steered to {at_ms} by no run"
        next_ms = job["progress"].get("next_run_at_ms")
        if effects and job["status"] == "active" and next_ms not in effects:
            yield f"its runs applied {effects}, but it waits for {next_ms}"


def the_owner_outranks_a_directive(_sim, story):
    begun, outranked = set(), set()
    for step in story.steps:
        status = step.job_before.get("status")
        for run in step.steered:
            if run["id"] in outranked:
                yield f"{run['id']} steered over a later pause or edit"
            if status != "active" or not step.fields["steerable"]:
                yield f"{run['id']} steered a job that was {status}, or not steerable"
        if step.write.kind == "edit" or (step.write.kind == "pause" and status != "paused"):
            outranked |= begun
        if status == "paused" != step.write.job["status"] and step.write.kind != "resume":
            yield f"{step.write.process} lifted a pause"
        begun.update(run["id"] for run in step.numbered)


def only_what_was_asked_is_applied(_sim, story):
    """A time may be put off, but only as far as the spacing needs."""
    latest_ms = 0
    for step in story.steps:
        latest_ms = max(latest_ms, step.write.latest_clock_ms)
        for run in step.steered:
            asked, applied = _asked(story, step, run), effect(run)
            if "stop" in (asked, applied) or asked is None:
                if asked != applied:
                    yield f"{run['id']} asked for {asked}, and got {applied}"
                continue
            furthest_ms = max(asked, latest_ms + SPACING_MS + 1000 * _most_jitter_sec(story))
            if not asked <= applied <= furthest_ms:
                yield f"{run['id']} asked for {asked}, and got {applied}"


def a_loop_outlives_failure(sim, story):
    """It ends only by a success that asks for no more, a limit or an edit, and not by a pause.

    It goes on by its last delay, or in an hour if it has never asked for one.
    """
    delay_ms, has_asked = None, False
    for step in story.steps:
        job, now_ms = step.write.job, step.write.latest_clock_ms
        has_asked |= any("steering" in run for run in step.write.runs)
        if "timetable" in step.edited or not step.is_loop:
            delay_ms = None
            continue
        for run in step.steered:
            if effect(run) != "stop":
                # Never less than the true delay, whichever way the clocks have moved.
                earliest_ms = min(
                    step.write.call.now_ms if step.write.call else now_ms, *_sent_ms(run)
                )
                delay_ms = max(effect(run) - earliest_ms, SPACING_MS)
        if any(not run.get("is_requested") for run in step.ended):
            delay_ms = delay_ms or FIRST_PACE_MS
        if any(map(_asks_for_no_more, step.ended)) or any(map(_asks_past_the_end, step.write.runs)):
            delay_ms = None
        ends_at_ms = step.fields["ends_at_ms"]
        has_room = delay_ms and (ends_at_ms is None or now_ms + 2 * delay_ms <= ends_at_ms)
        was_going = step.job_before.get("status") in ("active", "paused")
        if has_room and was_going and job.get("status_reason") == "schedule_finished":
            endings = [run["status"] for run in step.ended]
            yield f"the loop ended after {endings}, though it had a delay to go on by"
        if job["status"] == "active" and not (
            job["progress"].get("next_run_at_ms") or job["progress"].get("runs")
        ):
            yield "the loop is active, with nothing open and nothing to come"

        was_ms, at_ms = (
            each["progress"].get("steering", {}).get("at_ms") for each in (step.job_before, job)
        )
        if delay_ms and at_ms and at_ms != was_ms and not step.steered:
            sim.totals["loops_kept_pace" if has_asked else "loops_took_the_first_pace"] += 1
            last_ms = job["progress"].get("last_occurrence_ms", 0)
            if at_ms > max(now_ms, last_ms) + delay_ms:
                yield f"the loop goes on at {at_ms}, later than its delay of {delay_ms} ms"
            if not has_asked and at_ms < last_ms + FIRST_PACE_MS:
                yield f"the loop goes on at {at_ms}, sooner than its first pace"


def notes_last_and_are_sealed(_sim, story):
    for step in story.steps:
        had, has = (
            "note" in each["progress"].get("steering", {})
            for each in (step.job_before, step.write.job)
        )
        if had and not has:
            yield f"{step.write.process} dropped the note"
        # The reply to a job that is not steerable holds no note, and is logged like any other.
        for run in step.write.runs if step.fields["steerable"] else ():
            if _notes_in(run) > _notes_in(step.before(run)):
                yield f"{run['id']} shows a note in its log"
        if NOTE_PREFIX in str(step.write.job["progress"].get("steering")):
            yield "its note is stored in the clear"


def _notes_in(run):
    """As its owner reads it, with the excerpts unsealed."""
    sealed = filter(None, (each.get("response_excerpt") for each in run.get("attempts", ())))
    return str([run, *map(CIPHER.unseal, sealed)]).count(NOTE_PREFIX)


def _asks_past_the_end(run):
    return "after ends_at" in run.get("steering", {}).get("not_applied", "")


def _asks_for_no_more(run):
    is_silent = not effect(run) and not run.get("steering", {}).get("not_applied")
    return run["status"] == "succeeded" and is_silent and not run.get("is_requested")


def _asked(story, step, run):
    """The time or the stop in the completion, or the 2xx reply, that this write records."""
    if step.write.kind == "complete" and story.run_id_of(step.details["trigger"]) == run["id"]:
        return _reading(step.details["directive"], step.write.call.now_ms)
    token = step.before(run)["attempts"][-1].get("token")
    for sent in story.sends:
        if sent.token == token and sent.reply.status in (200, 202) and sent.reply.body:
            answered_ms = run["attempts"][-1]["sent_at_ms"] + sent.reply.duration_ms
            return _reading(json.loads(sent.reply.body)["cronjob"], answered_ms)
    return None


def _reading(directive, now_ms):
    match sorted(directive.keys() - {"note"}):
        case ["stop"]:
            return "stop"
        case ["next_in_sec"]:
            return now_ms + directive["next_in_sec"] * 1000
        case ["next_at"]:
            return round(datetime.fromisoformat(directive["next_at"]).timestamp() * 1000)
    return None


def _sent_ms(run):
    return [attempt["sent_at_ms"] for attempt in run["attempts"] if "sent_at_ms" in attempt]


def _most_jitter_sec(story):
    """An edit that adds jitter moves the last occurrence on by as much."""
    return sum(step.edited.get("jitter_sec", 0) for step in story.steps[1:])
