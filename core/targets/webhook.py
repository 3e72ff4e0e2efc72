"""The webhook target: a signed POST to a URL that has answered a challenge."""

from agentcron.core.delivery import attempts
from agentcron.core.delivery.directives import MAX_REPLY_BYTES
from agentcron.core.delivery.interfaces import Action, Call, Owner, Result
from agentcron.core.delivery.preconditions import may_take_long, waits_its_turn
from agentcron.core.delivery.retries import is_away, is_retryable, is_success
from agentcron.core.delivery.triggers import trigger_for
from agentcron.core.jobs import lifecycle
from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import Endpoint
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.options import Delivery, Overlap
from agentcron.core.jobs.results import Answer
from agentcron.core.jobs.runs import Run
from agentcron.core.ports.transport import Reply
from agentcron.core.storage.transaction import Transaction
from agentcron.core.targets.answers import without_secrets
from agentcron.core.targets.declared import recipe_of
from agentcron.core.wire.messages import ChallengeMessage, TriggerMessage

WEBHOOK = "webhook"


class Webhook:
    delivery: Delivery = "webhook"
    usual_overlap: Overlap = "allow"

    def admit(self, tx: Transaction, job: Job, run: Run) -> None:
        lifecycle.number_run(tx, job, run)

    def begin(self, tx: Transaction, job: Job, run: Run, owner: Owner) -> Action | None:
        endpoint, options = owner.target.endpoint, job.spec.options
        if endpoint is None:
            attempts.fail_unsent(tx, job, run, "webhook_not_connected")
            return None
        if may_take_long(job) and waits_its_turn(tx, job, run):
            return None
        attempts.start(tx, job, run)
        is_long_work = options.completion_timeout_sec is not None
        action = post(tx, endpoint, trigger_for(tx, job, run, owner, expects_report=is_long_work))
        action.is_trusted = owner.target.name is not None
        if options.steerable or _keeps_answers(job):
            action.max_reply_bytes = MAX_REPLY_BYTES
        return action

    def interpret(self, tx: Transaction, job: Job, reply: Reply) -> Result:
        if is_success(reply):
            answer = plain_answer(reply) if _keeps_answers(job) else None
            if answer and (recipe := recipe_of(tx, job)):
                answer = answer._replace(text=without_secrets(answer.text, recipe))
            return Result("accepted" if reply.status == 202 else "succeeded", answer=answer)
        if reply.status == 410:
            return Result("gone")
        return Result("retryable" if is_retryable(reply) else "failed", is_away(reply))

    def tend(self, tx: Transaction, job: Job, owner: Owner) -> None:
        pass

    def receiver(self, destination: Destination) -> Endpoint | None:
        return destination.endpoint

    def masked_url(self, endpoint: Endpoint) -> str:
        return f"{endpoint.origin}/***"

    def readiness(self, destination: Destination, now_ms: int) -> tuple[bool, str]:
        if destination.endpoint:
            return True, f"Triggers go to {destination.endpoint.host}."
        if (verification := destination.verification) is None:
            return False, "No webhook is connected. PUT …/webhook/ with its URL."
        result = verification.last_result or "not sent yet"
        return False, f"The webhook's verification is {verification.status(now_ms)} ({result})."


def plain_answer(reply: Reply) -> Answer | None:
    return Answer(reply.body.decode(errors="replace"), not reply.is_whole) if reply.body else None


def _keeps_answers(job: Job) -> bool:
    """Whether a reply is a result. For any other webhook, the log's excerpt is all that is kept."""
    return job.target.name is not None or job.spec.then is not None


def post(tx: Transaction, endpoint: Endpoint, message: ChallengeMessage | TriggerMessage) -> Call:
    url = tx.cipher.unseal(endpoint.url)
    return Call(message, endpoint.lane, url, endpoint.auth_headers(tx.cipher))


def forget_webhook(destination: Destination) -> None:
    """Drop the URL, and the secrets too unless another kind of target signs with them."""
    destination.endpoint = destination.verification = None
    if destination.kind == WEBHOOK:
        destination.secrets = []
