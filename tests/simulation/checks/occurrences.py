"""Each occurrence is recorded once: sent, merged, or logged as missed with its cause."""

from functools import partial

ORDINARY_LATENESS_MS = 60_000


def each_occurrence_is_recorded_once(sim, story):
    """Walks the timetable beside the log. What is owed follows from the owner's calls alone."""
    next_after, is_timer = _timetable(story), _is_timer(story)
    owed_ms, recorded_ms, dispatched, max_runs = None, 0, 0, None
    for revision in story.revisions:
        call, job = revision.call, revision.job
        for run in revision.new_runs:
            for _ in range(max(1, run["missed_count"])):
                if owed_ms is None:
                    yield f"{run['id']} records an occurrence that is not owed"
                    return
                recorded_ms, owed_ms = owed_ms, next_after(owed_ms)
            if recorded_ms != run["scheduled_at_ms"]:
                yield f"{run['id']} is dated {run['scheduled_at_ms']}, but counts to {recorded_ms}"
            if recorded_ms > revision.latest_clock_ms:
                yield f"{run['id']} was recorded before it was due"
            dispatched += run["status"] != "missed"
            if dispatched == max_runs:
                owed_ms = None

        settings = call.details["settings"] if call else {}
        was_used_up = dispatched == max_runs and "max_runs" in settings
        max_runs = settings.get("max_runs", max_runs)
        is_gone = not call and job.get("status_reason") == "webhook_gone_410"
        if revision.kind in ("pause", "delete") or is_gone:
            stopped_ms = call.now_ms if call else job["updated_at_ms"]
            stays_owed = is_timer and revision.kind != "delete"
            if owed_ms is not None and owed_ms <= stopped_ms and not stays_owed:
                yield f"stopping the job dropped the occurrence at {owed_ms}"
            owed_ms = None
        elif owed_ms is None and (revision.kind in ("create", "resume") or was_used_up):
            is_overdue_too = is_timer and revision.kind == "resume"
            owed_ms = next_after(recorded_ms if is_overdue_too else max(call.now_ms, recorded_ms))
            sim.totals["timers_resumed_late"] += owed_ms is not None and owed_ms <= call.now_ms
    if owed_ms is not None and owed_ms <= sim.wall_ms:
        yield f"the occurrence at {owed_ms} was never recorded"
    if owed_ms != story.revisions[-1].job["progress"].get("next_run_at_ms"):
        yield f"the job is not waiting for its next occurrence, at {owed_ms}"


def misses_have_true_causes(_sim, story):
    next_after, has_had_backlog = _timetable(story), False
    status, resumed_ms = None, 0
    for revision in story.revisions:
        if revision.kind == "resume" and status == "paused":
            resumed_ms = revision.call.now_ms
        status = revision.job["status"]
        settings = revision.job["spec"]["settings"]
        policy, now_ms = settings["catchup_policy"], revision.latest_clock_ms
        for run in revision.new_runs:
            at_ms = run["scheduled_at_ms"]
            is_newest = (next_after(at_ms) or now_ms + 1) > now_ms
            # A timer that fell due in a pause is not late, however long that was.
            is_late = at_ms > resumed_ms and (
                now_ms - at_ms >= ORDINARY_LATENESS_MS or not is_newest
            )
            is_outside = now_ms - at_ms > settings["catchup_window_sec"] * 1000
            has_expired = is_late and is_outside and policy != "skip"
            holds = {
                "catchup_skipped": is_late and policy == "skip",
                "outside_catchup_window": has_expired,
                "behind_backlog": has_expired and has_had_backlog,
                "job_paused": status == "paused" and not _is_timer(story),
                "job_deleted": revision.kind == "delete",
            }
            if run["status"] == "missed":
                if not holds.get(run["final_reason"]):
                    yield f"{run['id']} was missed with the untrue cause {run['final_reason']}"
            elif run["missed_count"] > 1 and policy != "run_once":
                yield f"{run['id']} merges occurrences under the policy {policy}"
            elif run["kind"] == "catchup" and policy == "skip":
                yield f"{run['id']} catches up under the policy skip"
        has_had_backlog |= policy == "run_all" and any(
            run["kind"] == "catchup" for run in revision.runs
        )


def run_numbers_have_no_gaps(_sim, story):
    runs = sorted(story.runs.values(), key=lambda run: run["scheduled_at_ms"])
    numbers = [run["number"] for run in runs if run["status"] != "missed"]
    if numbers != list(range(1, story.revisions[-1].job["progress"].get("run_count", 0) + 1)):
        yield f"its runs are numbered {numbers}"
    if any(run["number"] for run in runs if run["status"] == "missed"):
        yield "a missed run has a number"


def _timetable(story):
    created = story.revisions[0].call
    return partial(created.details["timetable"].next_after, created.now_ms)


def _is_timer(story):
    return story.revisions[0].call.details["timetable"].timer_ms is not None
