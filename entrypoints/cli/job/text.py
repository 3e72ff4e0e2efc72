"""Jobs, runs and triggers, as a person reads them."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcron.entrypoints.api.views.jobs import JobView
    from agentcron.entrypoints.api.views.runs import RunView


def printable(text: str) -> str:
    """Like `escaping.printable`, but with JSON's escapes, so that a payload shown stays JSON."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def job_lines(job: "JobView") -> list[str]:
    reason = f" ({job['status_reason']})" if job["status_reason"] else ""
    return table(
        [
            ("job", job["job_id"]),
            ("name", job["name"]),
            ("status", job["status"] + reason),
            ("delivery", "inbox")
            if "delivery" in job
            else ("webhook", job["webhook"]["url_masked"]),
            ("schedule", ", ".join(f"{key} {value}" for key, value in job["schedule"].items())),
            ("payload", json.dumps(job["payload"], ensure_ascii=False)),
            ("runs", job["run_count"]),
            ("next run", job["next_run_at"]),
        ]
    )


def run_lines(runs: Sequence["RunView"]) -> list[str]:
    heading = ("RUN", "SCHEDULED AT", "STATUS", "ATTEMPTS", "DELAY MS", "REASON")
    rows = [
        (
            run["run_number"],
            run["scheduled_at"],
            run["status"],
            run["attempts"],
            run["first_delay_ms"],
            run["final_reason"],
        )
        for run in runs
    ]
    return table([heading, *rows]) if rows else ["No runs."]
