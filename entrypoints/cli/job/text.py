"""Jobs, runs and triggers, as a person reads them."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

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
    return next(iter(condition["next_runs"]), None) if condition else None


def job_lines(job: "JobView", condition: "ConditionView") -> list[str]:
    reason = f" ({job['status_reason']})" if job["status_reason"] else ""
    return table(
        [
            ("job", job["job_id"]),
            ("name", job["name"]),
            ("status", job["status"] + reason),
            (
                "condition",
                ": ".join(filter(None, [condition_text(condition), condition["explanation"]])),
            ),
            ("delivery", "inbox")
            if "delivery" in job
            else ("webhook", job["webhook"]["url_masked"]),
            ("schedule", ", ".join(f"{key} {value}" for key, value in job["schedule"].items())),
            ("payload", json.dumps(job["payload"], ensure_ascii=False)),
            ("runs", job["run_count"]),
            ("next run", next_run(condition)),
        ]
    )


def run_lines(runs: Sequence["RunView"]) -> list[str]:
    heading = ("RUN", "SCHEDULED AT", "STATUS", "ATTEMPTS", "DELAY MS", "REASON", "ID")
    rows = [
        (
            run["run_number"],
            run["scheduled_at"],
            "retrying" if _last_error(run) else run["status"],
            run["attempts"],
            run["first_delay_ms"],
            run["final_reason"] or _last_error(run),
            run["run_id"],
        )
        for run in runs
    ]
    return table([heading, *rows]) if rows else ["No runs."]


def _last_error(run: "RunView") -> str | None:
    """The latest error of a run that is still open, and so was fetched with its attempts."""
    attempts = cast("RunDetail", run)["deliveries"] if run["status"] == "pending" else []
    return next((attempt["error"] for attempt in reversed(attempts) if attempt["error"]), None)
