"""Which operations are tools, and what a model is told beyond their summaries."""

from agentcron.entrypoints.mcp.operations import routes
from agentcron.entrypoints.mcp.tools import Effect, Tool
from agentcron.entrypoints.operations.catalog import OPERATIONS

_ALL = OPERATIONS | {operation.id: operation for operation in routes}
# Their fields are described once, by create_job.
_TERSE = ("edit_job", "update_job", "preview_schedule")


def _tools(*rows: tuple[str, str, Effect] | tuple[str, str, Effect, str]) -> dict[str, Tool]:
    return {
        name: Tool(name, _ALL[operation_id], effect, "".join(advice), terse=name in _TERSE)
        for name, operation_id, effect, *advice in rows
    }


JOB_TOOLS = _tools(
    (
        "create_job",
        "createJob",
        "adds",
        'If the webhook answers it with {"challenge": <same value>}, call claim_credentials. '
        "Otherwise pass the value to verify_challenge. Nothing fires until then. Each trigger is "
        'a POST of {"type": "trigger", "delivery_id", "payload", ...}: answer 2xx. Its header '
        "X-Cronjob-Signature is v1=<hex HMAC-SHA256>, keyed with the whole hmac_secret, over "
        "v1:{X-Cronjob-Timestamp}:{X-Cronjob-Delivery-Id}:{raw body}",
    ),
    ("verify_challenge", "verifyChallenge", "adds"),
    (
        "claim_credentials",
        "getVerification",
        "adds",
        "Store them. While pending, call each second.",
    ),
    ("retry_challenge", "retryVerification", "adds"),
    ("list_jobs", "listJobs", "reads"),
    ("get_job", "getJob", "reads"),
    ("get_condition", "getCondition", "reads"),
    ("update_job", "updateJob", "overwrites"),
    # Each delay_sec sets the time afresh, here and in set_schedule.
    ("edit_job", "editJob", "replaces", "See create_job."),
    ("move_webhook", "moveWebhook", "overwrites"),
    ("get_webhook", "getWebhook", "reads"),
    ("retry_webhook", "retryWebhook", "adds"),
    ("run_job", "runJob", "adds"),
    ("retry_run", "retryRun", "adds"),
    ("take_trigger", "takeTrigger", "adds"),
    ("complete_run", "completeRun", "sets"),
    ("renew_lease", "renewLease", "adds"),
    ("pause_job", "pauseJob", "sets"),
    ("resume_job", "resumeJob", "sets"),
    ("delete_job", "deleteJob", "overwrites"),
    ("get_deliveries", "listRuns", "reads"),
    ("get_run", "getRun", "reads"),
    ("get_stats", "getStats", "reads"),
    ("rotate_secret", "rotateSecret", "replaces"),
    ("rotate_token", "rotateToken", "replaces"),
    (
        "preview_schedule",
        "previewSchedule",
        "reads",
        "schedule is as in create_job. after is ISO 8601, and dialect is job or named.",
    ),
    ("get_status", "getStatus", "reads"),
)
AGENT_TOOLS = _tools(
    ("list_agents", "listAgents", "reads", "Each id is an agent_id for the other tools."),
    ("list_schedules", "listSchedules", "reads"),
    (
        "set_schedule",
        "setSchedule",
        "replaces",
        "Give an expression, or for a timer a delay_sec or run_at, which may be a local time if "
        "timezone is given. Each delay_sec sets it afresh.",
    ),
    ("delete_schedule", "deleteScheduleByKey", "overwrites"),
    ("list_agent_runs", "listAgentRuns", "reads"),
    ("get_agent_run", "getAgentRun", "reads"),
    ("run_agent", "runAgent", "adds"),
    ("run_schedule", "runSchedule", "adds", "list_schedules has its id."),
    ("retry_agent_run", "retryAgentRun", "adds"),
    ("get_agent_webhook", "getAgentWebhook", "reads"),
    ("set_agent_webhook", "putAgentWebhook", "overwrites"),
    ("set_agent_delivery", "setAgentDelivery", "overwrites", "With no public URL, choose inbox."),
    ("take_agent_trigger", "takeAgentTrigger", "adds", "Then call complete_run."),
)
