"""The statistics equal a recount of the run log."""

from collections import Counter

_SCHEDULER_WAS_LATE = ("outside_catchup_window", "catchup_skipped", "periods_skipped")
_SERVICE_PERIODS_MS = {"service-minutes": 60_000, "service-hours": 3_600_000}


def job_tallies_equal_the_log(sim, story):
    ended = (run for run in story.runs.values() if run["status"] != "pending")
    logged = Counter((run["status"], _delay(run), _missed(run), _merged(run)) for run in ended)
    tallied = Counter()
    for (_, status, delay, _, missed), merged, amount in _stored(sim, f"job-stats:{story.job_id}"):
        tallied[status, delay, int(missed), merged] += amount
    yield from _difference("its tallies", tallied, logged)


def service_tallies_equal_the_log(sim, stories):
    runs = [run for story in stories for run in story.runs.values()]
    for partition, period_ms in _SERVICE_PERIODS_MS.items():
        logged = Counter(
            (_counted_at_ms(run) // period_ms, run["status"], _missed(run), _is_retrying(run))
            for run in runs
        )
        tallied = Counter()
        for (start_ms, status, _, _, missed, *marks), _, amount in _stored(sim, partition):
            key = int(start_ms) // period_ms, status, int(missed), marks == ["retrying"]
            tallied[key] += amount
        yield from _difference(partition, tallied, logged)


def a_miss_is_dated_when_it_is_found(_sim, story):
    for revision in story.revisions:
        for run in revision.new_runs:
            if run["status"] == "missed" and _counted_at_ms(run) != run["final_at_ms"]:
                yield f"{run['id']} is counted at {_counted_at_ms(run)}, not when it was found"


def _stored(sim, partition):
    for (_, name), amount in sim.store.tallies(partition).items():
        fields, _, merged = name.partition("+")
        yield fields.split("/"), int(merged or 0), amount


def _difference(name, tallied, logged):
    if tallied != logged:
        yield f"{name} count {dict(tallied - logged)} too many, {dict(logged - tallied)} too few"


def _delay(run):
    for attempt in run["attempts"]:
        if "sent_at_ms" in attempt and attempt["outcome"] != "lost":
            left_ms = attempt.get("offered_at_ms", attempt["sent_at_ms"])
            return str(left_ms - run.get("first_retried_at_ms", run["attempts"][0]["due_at_ms"]))
    return ""


def _counted_at_ms(run):
    return run.get("found_missed_at_ms", run["scheduled_at_ms"])


def _is_retrying(run):
    return run["status"] == "pending" and len(run["attempts"]) > 1 and _has_an_error(run)


def _has_an_error(run):
    return any("error" in attempt for attempt in run["attempts"])


def _missed(run):
    return run["missed_count"] if run["final_reason"] in _SCHEDULER_WAS_LATE else 0


def _merged(run):
    stands_in = run.get("kind") == "catchup" and run["status"] != "missed"
    return max(0, run["missed_count"] - 1) if stands_in else 0
