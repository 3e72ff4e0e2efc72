"""The statistics equal a recount of the run log."""

from collections import Counter

_SCHEDULER_WAS_LATE = ("outside_catchup_window", "catchup_skipped", "periods_skipped")
_SERVICE_PERIODS_MS = {"service-minutes": 60_000, "service-hours": 3_600_000}


def job_tallies_equal_the_log(sim, story):
    ended = (run for run in story.runs.values() if run["status"] != "pending")
    logged = Counter((run["status"], _delay(run), _missed(run)) for run in ended)
    tallied = Counter()
    for (_, status, delay, _, missed), amount in _stored(sim, f"job-stats:{story.job_id}"):
        tallied[status, delay, int(missed)] += amount
    yield from _difference("its tallies", tallied, logged)


def service_tallies_equal_the_log(sim, stories):
    runs = [run for story in stories for run in story.runs.values()]
    for partition, period_ms in _SERVICE_PERIODS_MS.items():
        logged = Counter(
            (run["scheduled_at_ms"] // period_ms, run["status"], _missed(run)) for run in runs
        )
        tallied = Counter()
        for (start_ms, status, _, _, missed), amount in _stored(sim, partition):
            tallied[int(start_ms) // period_ms, status, int(missed)] += amount
        yield from _difference(partition, tallied, logged)


def _stored(sim, partition):
    return [(name.split("/"), amount) for (_, name), amount in sim.store.tallies(partition).items()]


def _difference(name, tallied, logged):
    if tallied != logged:
        yield f"{name} count {dict(tallied - logged)} too many, {dict(logged - tallied)} too few"


def _delay(run):
    for attempt in run["attempts"]:
        if "sent_at_ms" in attempt and attempt["outcome"] != "lost":
            left_ms = attempt.get("offered_at_ms", attempt["sent_at_ms"])
            return str(left_ms - run["attempts"][0]["due_at_ms"])
    return ""


def _missed(run):
    return run["missed_count"] if run["final_reason"] in _SCHEDULER_WAS_LATE else 0
