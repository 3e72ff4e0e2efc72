"""A run is given up only when its settings say so, and never because a worker died."""

from collections import Counter

_AWAY = ("http_429", "http_503", "connection_error")
_FINAL = ("http_400", "http_410")


def a_lost_attempt_keeps_its_turn(_sim, story):
    """It goes again at once, then after 4 s, 8 s and so on, up to an hour."""
    for revision, run, index, before in _closings(story):
        attempts = run["attempts"]
        if attempts[index]["outcome"] != "lost":
            continue
        if len(attempts) == index + 1:
            yield f"{run['id']} is {run['status']} because an attempt was lost"
            continue
        losses = sum(attempt["outcome"] == "lost" for attempt in attempts[: index + 1])
        wait_ms = min(1000 * 2**losses, 3_600_000) if losses > 1 else 0
        found_ms = attempts[index + 1]["due_at_ms"] - wait_ms
        if not before["overdue_at_ms"] <= found_ms <= revision.latest_clock_ms:
            yield f"{run['id']} does not wait {wait_ms} ms after loss {losses}"


def retries_last_as_long_as_the_settings_say(sim, story):
    """A receiver that is away uses no attempt, and is given up only after `retry_away_sec`."""
    failures, used = Counter(), Counter()
    for revision, run, index, _ in _closings(story):
        attempt, settings, run_id = (
            run["attempts"][index],
            revision.job["spec"]["settings"],
            run["id"],
        )
        if attempt["outcome"] not in ("retryable", "failed"):
            continue
        most, away_ms = settings["retry_max_attempts"], settings["retry_away_sec"] * 1000
        failures[run_id] += 1
        if away_ms and attempt["error"] in _AWAY:
            first = next(each for each in run["attempts"] if each["outcome"] != "lost")
            failing_ms = attempt["sent_at_ms"] + attempt["duration_ms"] - first["sent_at_ms"]
            is_last = failures[run_id] >= most and failing_ms >= away_ms
            if failures[run_id] >= most:
                sim.totals["away_given_up" if is_last else "away_waited_for"] += 1
        else:
            used[run_id] += 1
            is_last = used[run_id] >= most or attempt["error"] in _FINAL
        if is_last != (attempt["outcome"] == "failed"):
            yield f"{run_id} is {attempt['outcome']} at failure {failures[run_id]} of {most}"


def _closings(story):
    """Each write that closes an attempt in flight, the run, its index and how it stood before."""
    in_flight = {}
    for revision in story.revisions:
        for run in revision.runs:
            for index, attempt in enumerate(run["attempts"]):
                if attempt["outcome"] == "in_flight":
                    in_flight[run["id"], index] = attempt
                elif before := in_flight.pop((run["id"], index), None):
                    yield revision, run, index, before
