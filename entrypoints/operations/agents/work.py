"""An agent's runs on request, and its inbox."""

from typing import get_args

from agentcron.core.agents import agent_runs, delivery_mode, watch_fields
from agentcron.core.agents.agent_repository import is_halted, own_job
from agentcron.core.delivery.interfaces import target_of
from agentcron.core.jobs.options import Delivery
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations import shared
from agentcron.entrypoints.operations.agents.history import with_source
from agentcron.entrypoints.operations.agents.routing import AgentRoutes, Rules, Subject
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.schemas.fields import Choice, Schema
from agentcron.entrypoints.shapes.schemas.work import TakeInput
from agentcron.entrypoints.shapes.views import work as views
from agentcron.entrypoints.shapes.views.agents import AgentDelivery, AgentRunDetail

routes = AgentRoutes()


class DeliveryInput(Schema):
    mode = Choice(get_args(Delivery), required=True)


@routes.keyed("runAgent", "POST /agents/{id}/run/", status=202)
def run_agent(tx: Transaction, call: Call, subject: Subject) -> AgentRunDetail:
    """Wake the agent now, as its primary cadence would."""
    job = own_job(tx, subject.agent)
    return with_source(tx, job, shared.run_now(tx, job))


@routes.keyed(
    "runSchedule",
    "POST /agents/{id}/schedules/{schedule_id}/run/",
    Rules(open_to_services=True),
    status=202,
)
def run_schedule(tx: Transaction, call: Call, subject: Subject) -> AgentRunDetail:
    """Fire the schedule now. Its timetable does not move."""
    watch_fields.require_may_run(subject.caller, subject.schedule)
    return with_source(tx, subject.schedule, shared.run_now(tx, subject.schedule))


@routes.keyed("retryAgentRun", "POST /agents/{id}/runs/{run_id}/retry/", status=202)
def retry_run(tx: Transaction, call: Call, subject: Subject) -> AgentRunDetail:
    """Send a failed, superseded or missed run again, under the same delivery_id."""
    job = agent_runs.job_of_run(tx, subject.agent, call.path["run_id"])
    return with_source(tx, job, shared.retry_run(tx, call, job))


@routes.keyed("stopAgentRun", "POST /agents/{id}/runs/{run_id}/stop/")
def stop_run(tx: Transaction, call: Call, subject: Subject) -> AgentRunDetail:
    """Stop a run that is waiting or under way. It is not retried, and counts as no failure."""
    job = agent_runs.job_of_run(tx, subject.agent, call.path["run_id"])
    return with_source(tx, job, shared.stop_run(tx, call, job))


@routes.keyed("getAgentDelivery", "GET /agents/{id}/delivery/")
def get_delivery(tx: Transaction, call: Call, subject: Subject) -> AgentDelivery:
    """Whether triggers go to the webhook or wait in the inbox."""
    return {"mode": target_of(tx, own_job(tx, subject.agent).target).delivery}


@routes.keyed("setAgentDelivery", "PUT /agents/{id}/delivery/", body=DeliveryInput())
def set_delivery(tx: Transaction, call: Call, subject: Subject) -> AgentDelivery:
    """Switch between them. If the agent had no hmac_secret, this returns one, once."""
    view: AgentDelivery = {"mode": call.body["mode"]}
    if secret := delivery_mode.set_delivery(tx, subject.agent, call.body["mode"]):
        view["hmac_secret"] = secret
    return view


@routes.keyed(
    "takeAgentTrigger",
    "POST /agents/{id}/inbox/",
    Rules(scope="agents:inbox"),
    body=TakeInput(),
    headers={},
    long_polls=True,
)
def take_trigger(tx: Transaction, call: Call, subject: Subject) -> views.Inbox:
    """Take the agent's oldest waiting trigger under a lease. Needs the scope agents:inbox."""
    agent = subject.agent
    jobs = [] if is_halted(tx, agent) else agent_runs.jobs_with_runs(tx, agent)
    return shared.take_trigger(tx, call, own_job(tx, agent), jobs)
