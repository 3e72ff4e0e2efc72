"""Where an agent's triggers go. It is verified as a job's webhook is."""

from agentcron.core.agents.agent_repository import find_agent, own_job
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.management import registration, webhook_moves
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.agents.routing import PREFIX, AgentRoutes, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas import agents as schemas
from agentcron.entrypoints.shapes.schemas.jobs import ChallengeAnswer, RotateSecret, outgoing_auth
from agentcron.entrypoints.shapes.views import agents as views
from agentcron.entrypoints.shapes.views.jobs import RotatedSecret

routes = AgentRoutes()

_WEBHOOK = "/agents/{id}/webhook/"


@routes.keyed("getAgentWebhook", f"GET {_WEBHOOK}")
def get_webhook(tx: Transaction, call: Call, subject: Subject) -> views.AgentWebhook:
    """The webhook, and how its verification stands."""
    return views.agent_webhook(shared.get_webhook(tx, own_job(tx, subject.agent)))


@routes.keyed(
    "putAgentWebhook", f"PUT {_WEBHOOK}", body=schemas.WebhookInput(), query=schemas.DryRunQuery()
)
def put_webhook(
    tx: Transaction, call: Call, subject: Subject
) -> views.AgentWebhook | views.WebhookDryRun:
    """Challenge a URL. The first call returns hmac_secret, and a repeat changes nothing."""
    job = own_job(tx, subject.agent)
    wanted = new_endpoint(tx, call.body["url"], outgoing_auth(call.body), field="url")
    if call.query["dry_run"] == "true":
        return {"dry_run": True, "would_change": webhook_moves.would_change(tx, job, wanted)}
    secret = webhook_moves.propose(tx, job, wanted)
    view = views.agent_webhook(shared.get_webhook(tx, job))
    if secret is not None:
        view["hmac_secret"] = secret
    return view


@routes.keyed("deleteAgentWebhook", f"DELETE {_WEBHOOK}", status=204)
def delete_webhook(tx: Transaction, call: Call, subject: Subject) -> None:
    """Forget the URL and its secrets. Until another is verified, occurrences fail."""
    webhook_moves.disconnect(tx, own_job(tx, subject.agent))


@routes.add(
    "verifyAgentWebhook", f"POST {PREFIX}{_WEBHOOK}verify/", "public", body=ChallengeAnswer()
)
def verify_webhook(tx: Transaction, call: Call) -> views.AgentWebhook:
    """Send back the challenge that the webhook got."""
    agent = find_agent(tx, call.path["id"])
    job = own_job(tx, agent) if agent and not agent.configuration.deleted else None
    job = registration.answer_challenge(tx, job, call.body["challenge"])
    return views.agent_webhook(shared.get_webhook(tx, job))


@routes.keyed("retryAgentWebhook", f"POST {_WEBHOOK}retry/", status=202)
def retry_webhook(tx: Transaction, call: Call, subject: Subject) -> views.AgentWebhook:
    """Send a new challenge, which voids the last. Up to 5 times, 60 s apart."""
    return views.agent_webhook(shared.retry_webhook(tx, own_job(tx, subject.agent)))


@routes.keyed("rotateAgentSecret", f"POST {_WEBHOOK}rotate-secret/", body=RotateSecret())
def rotate_secret(tx: Transaction, call: Call, subject: Subject) -> RotatedSecret:
    """A new hmac_secret, shown once. During the grace, both secrets sign."""
    return shared.rotate_secret(tx, call, own_job(tx, subject.agent))
