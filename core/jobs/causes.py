"""Why something happened, in a sentence, for each code that a job or a run can store."""

from http import HTTPStatus

OUTSIDE_WINDOW = "outside_catchup_window"
SKIPPED_BY_POLICY = "catchup_skipped"
PERIODS_SKIPPED = "periods_skipped"
RUN_STOPPED = "run_stopped"
NO_COMMAND_WORKER = "no_command_worker"
CHECK_FAILED_PREFIX = "check_"
HAND_ON_PREFIX = "hand_on_"

_CAUSES = {
    # A job's status
    "paused_by_owner": "Its owner paused it",
    "paused_by_operator": "The operator paused it",
    "webhook_gone_410": "The webhook answered 410 Gone",
    "stopped_by_reply": "The receiver asked it to stop",
    "quiet_hours": "A late run waits until its quiet hours or days are over",
    "consecutive_failures": "It failed for too long without a success",
    "schedule_finished": "Its schedule has no occurrence left",
    "max_runs_reached": "It has made its max_runs",
    "credentials_unclaimed": "Nobody claimed its credentials in time",
    "deleted_by_owner": "Its owner deleted it",
    "deleted_by_operator": "The operator deleted it",
    # An attempt
    "timeout": "No answer came in time",
    "dns_error": "The host name could not be looked up",
    "connection_error": "The connection failed",
    "tls_error": "The TLS handshake or certificate failed",
    "invalid_response": "The answer was not valid HTTP",
    "ssrf_blocked": "Its address is private, and AGENTCRON_ALLOW_NETWORKS does not list it",
    "webhook_not_connected": "No webhook was connected",
    "worker_lost": "The worker stopped before it could record an answer",
    "lease_expired": "The consumer's lease ran out",
    "completion_timeout": "The receiver did not report back in time",
    "reported_failed": "The receiver reported a failure",
    "awaiting_callback": "The webhook answered without the challenge, and has not called back",
    "not_started": "The program could not be started",
    "interrupted": "The command was cut off",
    "failed": "It failed",
    "still_running": "Its handler is still running, past its timeout",
    # An attempt on a declared target
    "target_removed": "Its target has been removed. Add it again, or give the job another",
    "target_not_granted": "Its owner may no longer use the target. Run agentcron target grant",
    NO_COMMAND_WORKER: "No worker runs commands. Start one with AGENTCRON_RUN_COMMANDS=true",
    "command_not_started": "The program or its folder is missing. Add the target again",
    "command_failed": "The command exited with an error. The run's result has what it printed",
    "token_refused": "The agent refused the token. Add the target again with a valid one",
    "agent_failed": "The agent reported a failure. The run's result has its words",
    "unexpected_answer": "The answer is not in the expected form. Check the target's URL or preset",
    "answer_cut_off": "The answer broke off, or outlasted timeout_sec. The result has its start",
    "not_notified": "The chat, phone or mail service did not take it. Check the target's URL",
    "value_does_not_fit": "The prompt or payload does not fit the target. The result says why",
    "result_expired": "It waited for longer than results are kept",
    # A run
    "unreadable_directive": "Its reply did not say when to run next in a form that can be read",
    "clock_set_back": "The clock was far ahead, and has been set back",
    "attempts_exhausted": "Every attempt failed",
    "attempts_lost": "Workers kept stopping while they sent it",
    "next_occurrence_dispatched": "The next occurrence replaced its retries",
    "not_taken": "Nobody took it from the inbox",
    "unchanged": "The watched value had not changed",
    "first_check": "The first check noted how things stand",
    "run_stopped": "Someone stopped it",
    "backfill_stopped": "Its backfill was stopped",
    "watch_changed": "Its watch was changed",
    # A watch's check, after its "check_"
    "reply_too_large": "The reply was too large",
    "not_json": "The reply was not JSON",
    "target_missing": "The reply had nothing at select",
    "select_invalid": "Its select does not fit the reply",
    "retry_after": "The source asked to be left alone for a while",
    "integration_not_found": "Its integration is gone",
    "binding_disabled": "Its integration is not enabled for the agent",
    "operation_not_selected": "Its operation is no longer published",
    "integration_not_published": "Its integration is not published",
    "credential_required": "Its integration needs a credential",
    "credential_not_granted": "Its credential has been deleted, or is no longer granted",
    "credential_origin_changed": "The API has moved, so its credential must be entered again",
    "credential_type_not_accepted": "The API no longer takes its type of credential",
    "approval_required": "The agent's use of the integration awaits approval",
    "parameters_invalid": "Its parameters no longer fit the operation",
    "too_deep": "The reply was nested too deeply",
    "too_complex": "The reply took too much time or memory to read",
    "redirected": "The source redirects, and that could not be followed",
    "not_a_source": "Its target cannot be watched",
    "lost": "Workers kept stopping while they made it",
    # A miss
    "outside_catchup_window": "The scheduler was down or behind, past the catch-up window",
    "catchup_skipped": "The scheduler was down or behind, and the catch-up policy is skip",
    "periods_skipped": "The scheduler was down or behind, and one late run stood in",
    "behind_backlog": "Earlier catch-up runs held it past the catch-up window",
    "overlap": "The run before it was still going",
    "max_runs_per_day": "Its max_runs_per_day was used up",
    "max_tokens_per_day": "Its max_tokens_per_day was used up",
    "max_cost_usd_per_day": "Its max_cost_usd_per_day was used up",
    "target_max_tokens_per_day": "The target's max_tokens_per_day was used up",
    "target_max_cost_usd_per_day": "The target's max_cost_usd_per_day was used up",
    "steered": "A reply moved the next run",
    "schedule_changed": "The schedule was changed",
    "schedule_disabled": "The schedule was paused",
    "schedule_deleted": "The schedule was deleted",
    "job_paused": "The job was paused",
    "job_disabled": "The job was disabled",
    "job_deleted": "The job was deleted",
    "agent_halted": "The agent was halted",
    "agent_deactivated": "The agent was deactivated",
    "agent_deleted": "The agent was deleted",
    # The service's health
    "scheduler_stale": "No worker is running, so nothing fires. Start one with agentcron worker",
    "late_p95": "More than one run in twenty was very late in the last hour",
    "late_last": "The latest trigger left very late",
    "missed": "Occurrences were missed in the last hour",
}
_PHRASES = {str(status.value): f" {status.phrase}" for status in HTTPStatus}


def explain(code: str) -> str:
    """The code in a sentence. One that has none, such as a receiver's own, is shown as it is."""
    if code.startswith(HAND_ON_PREFIX):
        return f"Its result was not handed on: {explain(code.removeprefix(HAND_ON_PREFIX))}"
    if code.startswith(CHECK_FAILED_PREFIX):
        check_code = code.removeprefix(CHECK_FAILED_PREFIX)
        return (
            f"Check failed: {_CAUSES.get(check_code) or _answer(check_code) or _words(check_code)}"
        )
    return _CAUSES.get(code) or _answer(code) or code


def _words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def _answer(code: str) -> str | None:
    if code.startswith("exit_"):
        return f"The command exited with {code.removeprefix('exit_')}"
    status = code.removeprefix("http_")
    return f"The answer was {status}{_PHRASES.get(status, '')}" if status != code else None
