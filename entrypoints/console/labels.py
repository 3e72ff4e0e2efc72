"""What the pages call a job, a run or a workspace, and the tone that they show it in."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from agentcron.core.access.authority import MEMBERS, ORGANIZATIONS, TEAMS
from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents.agent import AGENTS, Agent
from agentcron.core.assembly import EXTENSIONS
from agentcron.core.jobs.causes import explain
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Delivery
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


class State(NamedTuple):
    label: str
    tone: Tone


_CONDITIONS = {
    "fine": State("Active", "good"),
    "retrying": State("Retrying", "warn"),
    "missed": State("Missed", "bad"),
    "unattended": State("Nobody is taking it", "bad"),
    "paused": State("Paused", "warn"),
    "finished": State("Completed", "idle"),
    "unverified": State("Being set up", "info"),
}


def state(status: str) -> State:
    if status == "retryable":
        return state("failed")
    return State(formats.words(status), _TONES.get(status, "idle"))


def agent_state(agent: Agent) -> State:
    return state(agent_status(agent.configuration))


def job_state(job: Job, condition: Condition) -> State:
    """The word and the tone for how a job is.

    What stopped it comes first, unless it has finished: then how that went does.
    """
    is_over = not condition.next_runs_ms and not job.progress.runs
    if job.status in ("paused", "disabled", "deleted", "pending_verification"):
        return state(job.status)
    match condition.state:
        case "failing":
            return State("Failed" if is_over and not job.is_enabled else "Failing", "bad")
        case "finished" if isinstance(job.spec.schedule, Never):
            return State("Not set", "idle")
        case "paused" if condition.cause == "agent_deactivated":
            return State("Agent stopped", "idle")
        case "held":
            return State("Halted" if condition.cause == "agent_halted" else "Over budget", "warn")
    return _CONDITIONS[condition.state]


def run_state(run: Run) -> State:
    if run.final_reason == "unchanged":
        return state("unchanged")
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
    error = run.last_error
    if run.status == "succeeded" or not (run.final_reason or error):
        if (delay_ms := run.first_delay_ms) is None:
            return "Not sent yet"
        late = "On time" if delay_ms <= ON_TIME_MS else f"{formats.duration(delay_ms)} late"
        return f"{late}, after {run.attempts_made} attempts" if run.attempts_made > 1 else late
    reasons = dict.fromkeys(code for code in (run.final_reason, error) if code)
    return ". ".join(map(explain, reasons))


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
    title,
    zone,
    rule,
    explain,
)
