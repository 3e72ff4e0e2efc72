"""What the pages call a job, a run or a workspace, and the tone that they show it in."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from agentcron.core.access.authority import MEMBERS, ORGANIZATIONS, TEAMS
from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.assembly import EXTENSIONS
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs import causes
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Delivery
from agentcron.core.jobs.results import Answer
from agentcron.core.jobs.runs import ON_TIME_MS, Run
from agentcron.core.listing.indexing import agent_status
from agentcron.core.management.condition import Condition
from agentcron.core.schedules.describe import describe
from agentcron.core.schedules.schedule import Never, Once, zone_of
from agentcron.core.stats.tallies import sample_of
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.shapes import formats

Tone = Literal["good", "warn", "bad", "info", "idle"]

_TONES: dict[str, Tone] = {
    "active": "good",
    "succeeded": "good",
    "paused": "warn",
    "missed": "warn",
    "lost": "warn",
    "superseded": "bad",
    "disabled": "bad",
    "halted": "bad",
    "failed": "bad",
    "pending_verification": "info",
    "in_flight": "info",
    "scheduled": "info",
}

_LINE_CHARACTERS = 78
_FIELDS_IN_WORDS = {
    "max_runs_per_day": "daily budget of runs",
    "max_tokens_per_day": "daily cap on tokens",
    "max_cost_usd_per_day": "daily cap on cost",
    "max_runs": "full number of runs",
    "timeout_sec": "its timeout",
    "ends_at": "the job's end",
    " Set steerable to true.": "",
}
_FIELD = re.compile("|".join(map(re.escape, _FIELDS_IN_WORDS)))


class State(NamedTuple):
    label: str
    tone: Tone


_NO_WORKER = State("No worker", "bad")
_HOLDS = {"agent_halted": "Halted", "quiet_hours": "Quiet hours"}
_CONDITIONS = {
    "fine": State("Active", "good"),
    "retrying": State("Retrying", "warn"),
    "missed": State("Missed", "bad"),
    "unattended": State("Nobody is taking it", "bad"),
    "paused": State("Paused", "warn"),
    "finished": State("Completed", "idle"),
    "unverified": State("Being set up", "info"),
}


def in_plain_words(sentence: str) -> str:
    """The core's sentences name a field as the API does, which a page's reader has never seen."""
    return _FIELD.sub(lambda found: _FIELDS_IN_WORDS[found[0]], sentence)


def explain(code: str) -> str:
    return in_plain_words(causes.explain(code))


def state(status: str) -> State:
    if status == "retryable":
        return state("failed")
    return State(formats.words(status), _TONES.get(status, "idle"))


def agent_state(agent: Agent, has_worker: bool = True) -> State:
    if agent.configuration.is_running and not has_worker:
        return _NO_WORKER
    return state(agent_status(agent.configuration))


def job_state(job: Job, condition: Condition, has_worker: bool = True) -> State:
    """The word and the tone for how a job is.

    What stopped it comes first, unless it has finished: then how that went does.
    """
    is_over = not condition.next_runs_ms and not job.progress.runs
    if job.is_stopped_by_reply:
        return State("Stopped by a reply", "idle")
    if job.status in ("paused", "disabled", "deleted", "pending_verification"):
        return state(job.status)
    match condition.state:
        case "fine" | "retrying" if not has_worker:
            return _NO_WORKER
        case "failing":
            return State("Failed" if is_over and not job.is_enabled else "Failing", "bad")
        case "finished" if isinstance(job.spec.schedule, Never):
            return State("Not set", "idle")
        case "paused" if condition.cause == "agent_deactivated":
            return State("Agent stopped", "idle")
        case "held":
            return State(_HOLDS.get(condition.cause or "", "Over budget"), "warn")
    return _CONDITIONS[condition.state]


def run_state(run: Run) -> State:
    if run.final_reason in ("unchanged", "first_check"):
        return state(run.final_reason)
    if sample_of(run).missed_by_scheduler:
        return State("Missed", "bad")
    if run.status != "pending":
        return state(run.status)
    if run.is_checking:
        return State("Checking", "info")
    if run.is_on_offer:
        return State("In the inbox", "info")
    if run.is_in_flight:
        return State("Running", "info")
    return State("Retrying", "warn") if run.is_retrying else State("Waiting", "info")


def run_story(run: Run) -> str:
    """Why it did not succeed or, if it did, how punctually it left."""
    if run.status == "pending" and run.is_on_offer and not run.attempts_made:
        return "Waiting to be taken"
    if run.status == "superseded" and run.attempts and run.attempts[-1].offered_at_ms:
        return f"{explain('not_taken')} before the next occurrence"
    if run.status == "pending" and run.is_in_flight and len(run.attempts) > 1:
        return f"Attempt {len(run.attempts)} is under way"
    # An error from before it was last sent is not why it was stopped.
    was_cut_off = run.final_reason == causes.RUN_STOPPED and run.attempts[-1].sent_at_ms
    error = None if was_cut_off else run.last_error
    if run.status == "succeeded" or not (run.final_reason or error):
        return _punctuality(run)
    reasons = dict.fromkeys(code for code in (run.final_reason, error) if code)
    return ". ".join(map(explain, reasons))


def _punctuality(run: Run) -> str:
    if (delay_ms := run.first_delay_ms) is None:
        return f"Not sent yet. {explain(run.held_by)}" if run.held_by else "Not sent yet"
    if run.attempts_made > 1:
        last_ms = max(attempt.sent_at_ms or 0 for attempt in run.attempts)
        after = formats.duration(last_ms - run.scheduled_at_ms)
        return f"Took {run.attempts_made} attempts, the last {after} after it was due"
    # Its delay counts only from when it was free to go.
    if (held_ms := run.due_at_ms - run.scheduled_at_ms) >= MINUTE_MS:
        how = "Sent on request" if run.is_requested else "Held back, and sent"
        return f"{how} {formats.duration(held_ms + delay_ms)} after it was due"
    return "On time" if delay_ms <= ON_TIME_MS else f"{formats.duration(delay_ms)} late"


def gist(result: Answer) -> str:
    """What a list shows of a result. A command's last complaint most often says why it failed."""
    text, stderr = result.text.strip(), result.stderr.strip()
    if result.exit_code and text and stderr:
        return "\n".join(it.splitlines()[-1][:_LINE_CHARACTERS] for it in (text, stderr))
    return text or stderr


def switched_on(done: str, hindrance: str | None) -> str:
    """The notice after a job is resumed or an agent activated."""
    return f"{done}, but it cannot fire for now. {explain(hindrance)}." if hindrance else f"{done}."


def title(job: Job) -> str:
    if job.owner:
        return formats.visible(job.named.name) if job.named else "Primary cadence"
    return formats.visible((job.spec.name or "").strip() or job.key or job.id)


def zone(job: Job) -> str:
    return zone_of(job.spec.schedule) or (job.named.timezone if job.named else "UTC")


def rule(job: Job) -> str:
    if isinstance(job.spec.schedule, Once):
        at_ms = job.spec.schedule.run_at_ms
        when = f"{formats.day(at_ms, zone(job))} at {formats.clock(at_ms, zone(job))}"
        return f"On {when}, then when its replies ask" if job.spec.is_loop else f"Once, on {when}"
    return (
        "Only on request"
        if isinstance(job.spec.schedule, Never)
        else describe(job.spec.schedule, job.spec.options.quiet)
    )


def agent_names(tx: Transaction, jobs: Iterable[Job]) -> dict[str, str]:
    agents = tx.peek(AGENTS, {job.owner.agent_id for job in jobs if job.owner})
    return {agent.id: agent.configuration.name for agent in agents}


def workspace_name(tx: Transaction, workspace: Workspace) -> str:
    organizations = tx.peek(ORGANIZATIONS, filter(None, [workspace.organization_id]))
    names = [organization.name for organization in organizations] or ["Personal"]
    if workspace.type == "team":
        names += [team.name for team in tx.peek(TEAMS, [workspace.holder_id])]
    else:
        names += [member.name for member in tx.peek(MEMBERS, [workspace.holder_id])]
    return " · ".join(names)


def delivery_of(job: Job) -> Delivery:
    return EXTENSIONS.targets[job.target.kind].delivery


TEMPLATE_FUNCTIONS = (
    delivery_of,
    state,
    agent_state,
    job_state,
    run_state,
    run_story,
    gist,
    title,
    zone,
    rule,
    explain,
    in_plain_words,
)
