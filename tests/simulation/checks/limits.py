"""What no reply, request or consumer can get a job past. A seed is shorter than a budget's day."""

from tests.simulation.checks.steering_story import SPACING_MS, effect


def occurrences_keep_their_spacing(_sim, story):
    """A new timetable starts afresh, but a directive never does."""
    last_ms, is_retimed = 0, False
    for step in story.steps:
        is_retimed |= bool(step.edited.keys() & {"timetable", "jitter_sec"})
        for run in _occurrences(step):
            gap_ms, last_ms = run["scheduled_at_ms"] - last_ms, run["scheduled_at_ms"]
            if gap_ms < (1 if is_retimed else SPACING_MS):
                yield f"{run['id']} comes {gap_ms} ms after the occurrence before it"
            is_retimed = False
        for run in step.steered:
            since_ms = max(last_ms, run["scheduled_at_ms"] if run["kind"] != "manual" else 0)
            if effect(run) != "stop" and effect(run) - since_ms < SPACING_MS:
                yield f"{run['id']} steered to {effect(run) - since_ms} ms after an occurrence"


def limits_hold(_sim, story):
    for step in story.steps:
        for name in ("max_runs", "max_runs_per_day"):
            for run in step.numbered:
                if run["number"] > (step.fields[name] or run["number"]):
                    yield f"{run['id']} is run {run['number']}, and {name} is {step.fields[name]}"
        for run in _occurrences(step):
            if run["scheduled_at_ms"] > (step.fields["ends_at_ms"] or run["scheduled_at_ms"]):
                yield f"{run['id']} is after ends_at"


def withheld_for_a_true_cause(_sim, story):
    for step in story.steps:
        fields = step.fields
        may_skip = fields["overlap"] != "allow" and step.job_before["progress"].get("runs")
        for run in step.write.new_runs:
            if run["final_reason"] == "max_runs_per_day":
                budget = fields["max_runs_per_day"]
                if budget is None or step.write.job["progress"].get("run_count", 0) < budget:
                    yield f"{run['id']} was missed for a budget that had room"
            elif run["final_reason"] == "overlap" and not may_skip:
                yield f"{run['id']} was missed for an overlap that was absent or allowed"


def run_numbers_have_no_gaps(_sim, story):
    given = 0
    for step in story.steps:
        for number in sorted(run["number"] for run in step.numbered):
            given += 1
            if number != given:
                yield f"run {number} follows run {given - 1}"
        if (count := step.write.job["progress"].get("run_count", 0)) != given:
            yield f"run_count is {count} after {given} runs"
        for run in step.write.runs:
            if step.before(run).get("number") not in (None, 0, run["number"]):
                yield f"{run['id']} changed its number"
            if run["number"] and run["status"] == "missed":
                yield f"{run['id']} is missed, and has a number"


def one_delivery_id_per_run(_sim, story):
    ids = {}
    for trigger in story.triggers:
        number, delivery = trigger["run_number"], trigger["delivery_id"]
        if ids.setdefault(number, delivery) != delivery:
            yield f"run {number} went out as {ids[number]} and as {delivery}"
        if story.runs.get(story.run_id_of(trigger), {}).get("number") != number:
            yield f"{delivery} went out as run {number}, which the log does not bear out"


def _occurrences(step):
    return [r for r in step.write.new_runs if r["kind"] != "manual" and r["status"] != "missed"]
