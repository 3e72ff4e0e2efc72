"""Work that outlasts a request: who holds it, and what may end it."""

from collections import Counter
from typing import NamedTuple

_MAY_BE_SENT_AGAIN = ("failed", "superseded", "missed")


class Hold(NamedTuple):
    attempt: int
    taken_at_ms: int
    until_ms: int


def one_consumer_holds_a_trigger(_sim, story):
    """From the consumers' calls alone. A hold ends with a report, or once a clock has passed it."""
    holds = {}
    for step in story.steps:
        kind, call = step.write.kind, step.write.call
        if call is None:
            now_ms = step.write.latest_clock_ms
            expired = [run["id"] for run in step.write.runs if _closes_an_attempt(step, run)]
            for run_id in holds.keys() & expired:
                if (left_ms := holds.pop(run_id).until_ms - now_ms) > 0:
                    yield f"{run_id} was taken from its consumer with {left_ms} ms of lease left"
        if kind not in ("take", "renew", "complete"):
            continue
        run_id, attempt = (
            story.run_id_of(step.details["trigger"]),
            step.details["trigger"]["attempt"],
        )
        hold = holds.get(run_id)
        is_holder = hold is not None and hold.attempt == attempt
        if kind == "take":
            if hold:
                yield f"two consumers hold {run_id}, as attempts {hold.attempt} and {attempt}"
            holds[run_id] = _hold(step, attempt, call.now_ms)
        elif kind == "renew" and is_holder:
            holds[run_id] = _hold(step, attempt, hold.taken_at_ms)
        elif kind == "renew":
            yield f"attempt {attempt} of {run_id} renewed a lease that it had lost"
        elif is_holder or step.details["verdict"] == "succeeded":
            holds.pop(run_id, None)


def an_untaken_trigger_uses_nothing(_sim, story):
    takes = Counter()
    for step in story.steps if story.revisions[0].job["target"].get("kind") == "inbox" else ():
        if step.write.kind == "take":
            trigger = step.details["trigger"]
            takes[run_id := story.run_id_of(trigger)] += 1
            if trigger["attempt"] != takes[run_id]:
                yield f"take {takes[run_id]} was given attempt {trigger['attempt']}"
        for run in step.write.runs:
            taken, used = takes[run["id"]], sum("sent_at_ms" in each for each in run["attempts"])
            if used != taken or bool(run["number"]) != bool(taken):
                yield f"{run['id']} has number {run['number']} and {used} attempts in {taken} takes"
        was, now = (job["failures"].get("in_a_row", 0) for job in (step.job_before, step.write.job))
        if now - was > sum(takes[run["id"]] > 0 for run in step.ended):
            yield "a trigger that nobody took counted as a failure"
        waiting = [
            run["id"]
            for run in step.write.runs
            if run["status"] == "pending" and not run.get("is_requested") and not takes[run["id"]]
        ]
        if len(waiting) > 1 and step.fields["catchup_policy"] != "run_all":
            yield f"untaken triggers pile up: {waiting}"


def work_ends_by_its_rules(_sim, story):
    for step in story.steps:
        for run in step.write.runs:
            before = step.before(run)
            if before.get("status", "pending") != "pending":
                if step.write.kind != "retry" or before["status"] not in _MAY_BE_SENT_AGAIN:
                    yield f"{step.write.process} rewrote {run['id']}, which had ended"
            elif (
                step.write.kind == "complete"
                and story.run_id_of(step.details["trigger"]) == run["id"]
            ):
                yield from _bad_completion(step, before, run)
            elif before and _closes_an_attempt(step, run):
                attempt = before["attempts"][-1]
                left_ms = attempt["overdue_at_ms"] - step.write.latest_clock_ms
                if attempt.get("accepted") and left_ms > 0:
                    yield f"{run['id']} was given up {left_ms} ms before its timeout"
            is_long = any(a.get("accepted") and a.get("status_code") for a in run["attempts"])
            if is_long and run["status"] == "superseded":
                yield f"{run['id']} was superseded after a 202"


def acknowledged_changes_were_made(sim, stories):
    made = Counter(id(revision.call) for story in stories for revision in story.revisions)
    for call in sim.history.calls:
        most = 0 if call.details.get("changes_nothing") else 1
        if not min(call.acknowledged, most) <= made[id(call)] <= most:
            yield f"a {call.kind} at {call.now_ms} was written {made[id(call)]} times"


def _bad_completion(step, before, run):
    index, verdict = step.details["trigger"]["attempt"] - 1, step.details["verdict"]
    if verdict == "failed" and before["attempts"][index]["outcome"] != "in_flight":
        yield f"a failure counted from a closed attempt of {run['id']}"
    outcome = run["attempts"][index]["outcome"]
    if outcome not in (("succeeded",) if verdict == "succeeded" else ("retryable", "failed")):
        yield f"{run['id']} reported {verdict}, and its attempt is {outcome}"
    if (verdict == "succeeded") != (run["status"] == "succeeded"):
        yield f"{run['id']} reported {verdict}, and is {run['status']}"


def _closes_an_attempt(step, run):
    attempts = step.before(run).get("attempts")
    was_open = bool(attempts) and attempts[-1]["outcome"] == "in_flight"
    return was_open and run["attempts"][len(attempts) - 1]["outcome"] != "in_flight"


def _hold(step, attempt, taken_at_ms):
    until_ms = step.write.call.now_ms + step.details["lease_sec"] * 1000
    longest_ms = (step.fields["completion_timeout_sec"] or 86_400) * 1000
    return Hold(attempt, taken_at_ms, min(until_ms, taken_at_ms + longest_ms))
