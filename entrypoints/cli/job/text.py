"""Jobs, runs and triggers, as a person reads them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import click

from agentcron.core.base import json_text
from agentcron.entrypoints.cli.times import local_and_from_now

if TYPE_CHECKING:
    from agentcron.entrypoints.shapes.views.jobs import ConditionView, JobView
    from agentcron.entrypoints.shapes.views.runs import RunDetail, RunView


def printable(text: str) -> str:
    """Like `escaping.printable`, but with JSON's escapes, so that a payload shown stays JSON."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def condition_text(condition: "ConditionView | None") -> str | None:
    if condition is None or condition["cause"] is None:
        return condition and condition["state"]
    return f"{condition['state']} ({condition['cause']})"


def next_run(condition: "ConditionView | None") -> str | None:
    return local_and_from_now(next(iter(condition["next_runs"]), None)) if condition else None


def schedule_text(job: Mapping[str, Any]) -> str:
    """The job's schedule in English. The service gives that only for a phrase or an RRULE."""
    if "schedule_description" in job:
        return str(job["schedule_description"])
    from agentcron.core.base.instants import parse_instant
    from agentcron.core.schedules.describe import describe
    from agentcron.core.schedules.schedule import Cron, Interval, Once

    fields = job["schedule"]
    if "cron" in fields:
        return describe(Cron(fields["cron"], fields["timezone"], "job"))
    if "interval_sec" in fields:
        return describe(Interval(fields["interval_sec"], 0))
    return describe(Once(parse_instant(fields["run_at"], "run_at")))


def job_table(jobs: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        (
            job.get("key") or job["name"] or job["job_id"],
            job["status"],
            next_run(job.get("condition")),
            condition_text(job.get("condition")),
            schedule_text(job) if "schedule" in job else None,
        )
        for job in jobs
    ]
    return table([("JOB", "STATUS", "NEXT RUN", "CONDITION", "SCHEDULE"), *rows])


def job_lines(job: "JobView", condition: "ConditionView") -> list[str]:
    reason = f" ({job['status_reason']})" if job["status_reason"] else ""
    why = ": ".join(filter(None, [condition_text(condition), condition["explanation"]]))
    rows = {
        "job": job["job_id"],
        "name": job.get("key") or job["name"],
        "status": job["status"] + reason,
        "condition": why,
        "schedule": schedule_text(job),
        **{name: job["schedule"].get(name) for name in ("cron", "phrase", "rrule")},
        "skip dates": ", ".join(job.get("skip_dates", ())),
        "next run": next_run(condition) or "none",
        "runs": str(job["run_count"]),
        "backfill": backfill_text(job),
        "daily cap": _caps_text(job),
        "room again": local_and_from_now(condition.get("room_at")),
        "delivery": job.get("delivery"),
        "target": job.get("target"),
        "webhook": job["webhook"]["url_masked"],
        "prompt": job.get("prompt"),
        "payload": job["payload"] and json_text.dumps(job["payload"], ensure_ascii=False),
        "watch": ", ".join(map(str, job.get("watch", {}).values())),
        "then": job.get("then"),
        "on failure": job.get("on_failure"),
        "labels": ", ".join(f"{name}={text}" for name, text in job.get("labels", {}).items()),
    }
    return table([row for row in rows.items() if row[1]])


def backfill_text(job: "JobView") -> str | None:
    if (it := job.get("backfill")) is None:
        return None
    reason = f" ({it['status_reason']})" if it["status_reason"] else ""
    counts = f"{it['succeeded']:,} of {it['count']:,} succeeded, {it['failed']:,} failed"
    return f"{it['status']}{reason}: {counts}"


def _caps_text(job: "JobView") -> str:
    tokens, cost_usd = job.get("max_tokens_per_day"), job.get("max_cost_usd_per_day")
    dollars = cost_usd and f"${cost_usd:,.{2 if round(cost_usd, 2) == cost_usd else 4}f}"
    return ", ".join(str(it) for it in (tokens and f"{tokens:,} tokens", dollars) if it)


def run_lines(runs: Sequence["RunView"], *, with_jobs: bool = False) -> list[str]:
    heading = ("JOB", "RUN", "SCHEDULED AT", "STATUS", "ATTEMPTS", "DELAY MS", "REASON", "ID")
    rows = [
        (
            run.get("key") or run.get("schedule_key") or run.get("job_id"),
            run["run_number"] or None,
            local_and_from_now(run["scheduled_at"]),
            _status(run),
            run["attempts"],
            run["first_delay_ms"],
            run["final_reason"] or _last_error(run),
            run["run_id"],
        )
        for run in runs
    ]
    return table([row[not with_jobs :] for row in (heading, *rows)]) if rows else ["No runs."]


def log_lines(run: "RunDetail") -> Iterator[str]:
    """A heading, and then what the run answered."""
    from agentcron.core.jobs.causes import explain
    from agentcron.entrypoints.shapes.formats import duration

    result, attempts = run.get("result"), run["deliveries"]
    took_ms = attempts[-1]["duration_ms"] if attempts else None
    cost_usd = result.get("usage", {}).get("cost_usd") if result else None
    facts = [
        local_and_from_now(run["scheduled_at"]),
        _status(run) + (f" in {duration(took_ms)}" if took_ms is not None else ""),
        f"exit code {result['exit_code']}" if result and result.get("exit_code") else None,
        f"${cost_usd:.4f}" if cost_usd else None,
    ]
    title = f"Run {run['run_number']}" if run["run_number"] else "Not run"
    yield click.style(f"{title}: {', '.join(filter(None, facts))}", bold=True)
    if result:
        yield from text_lines(result["text"])
        yield from (f"stderr: {line}" for line in text_lines(result.get("stderr", "")))
    elif attempts:
        yield from text_lines(attempts[-1]["response_excerpt"] or "")
    if cause := run["final_reason"] or _last_error(run):
        yield f"{explain(cause)} ({cause})."
    if "check" in run and run["check"]["problem"]:
        yield printable(run["check"]["problem"])
    for it in run.get("handed_on", ()):
        error = f" ({it['error']})" if it["error"] else ""
        yield f"Handed on to {it['target']}: {it['status']}{error}"


def text_lines(text: str) -> list[str]:
    """Other people's text, which must not move the cursor. Its colours are dropped."""
    return [printable(line.expandtabs()) for line in click.unstyle(text).rstrip().splitlines()]


def _status(run: "RunView") -> str:
    if run["status"] != "pending":
        return run["status"]
    attempts = cast("RunDetail", run).get("deliveries", ())
    is_running = bool(attempts) and attempts[-1]["outcome"] == "in_flight"
    return "running" if is_running else "retrying" if _last_error(run) else "pending"


def _last_error(run: "RunView") -> str | None:
    """The latest error of a run that is still open, and so was fetched with its attempts."""
    attempts = cast("RunDetail", run).get("deliveries", []) if run["status"] == "pending" else []
    return next((attempt["error"] for attempt in reversed(attempts) if attempt["error"]), None)
