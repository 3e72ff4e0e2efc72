"""Connecting an agent's webhook."""

from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import own_job
from agentcron.core.agents.readiness import webhook_path
from agentcron.core.jobs.endpoints import OutgoingAuth, new_endpoint
from agentcron.core.management import registration, webhook_moves
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.pages import Page, Pages, Redirect, Visit

pages = Pages()

_WEBHOOK = "/agents/{agent_id}/webhook"


@pages.get(_WEBHOOK, fresh=True)
def show_webhook(tx: Transaction, visit: Visit) -> Page:
    return _page(tx, visit, None)


@pages.post(_WEBHOOK, fresh=True, back=show_webhook)
def connect(tx: Transaction, visit: Visit) -> Page | Redirect:
    """Challenge the URL in the form.

    A first signing secret is shown in this answer, since a redirect could not carry it.
    """
    agent, form = _agent(tx, visit), visit.form
    header, value = form.text("auth_header") or "Authorization", form.text("auth_value")
    auth = OutgoingAuth(header, value) if value else None
    wanted = new_endpoint(tx, form.text("url"), auth, field="url")
    if secret := webhook_moves.propose(tx, own_job(tx, agent), wanted):
        return _page(tx, visit, secret)
    return Redirect(webhook_path(agent), "The URL is saved.")


@pages.post(f"{_WEBHOOK}/retry", fresh=True, back=show_webhook)
def resend_challenge(tx: Transaction, visit: Visit) -> Redirect:
    agent = _agent(tx, visit)
    registration.resend_challenge(tx, own_job(tx, agent))
    return Redirect(webhook_path(agent), "A new challenge is on its way.")


def _agent(tx: Transaction, visit: Visit) -> Agent:
    return visit.visitor.agent(tx, visit.path["agent_id"], to_change=True)


def _page(tx: Transaction, visit: Visit, secret: str | None) -> Page:
    agent = _agent(tx, visit)
    context = {"agent": agent, "job": own_job(tx, agent), "secret": secret, "form": visit.form}
    return Page("integrations/webhook.html", context)
