"""Requests of the Agents API."""

from typing import get_args

from agentcron.core.access.workspaces import WorkspaceType
from agentcron.core.agents.agent import ApprovalMode, Tier, WhitelistPolicy
from agentcron.core.agents.schedules import Kind
from agentcron.core.jobs.runs import RunStatus
from agentcron.core.schedules.parsing import DELAY_SEC
from agentcron.entrypoints.shapes.schemas.fields import (
    Choice,
    Digits,
    Flag,
    Nested,
    Object,
    Schema,
    Text,
    Whole,
)
from agentcron.entrypoints.shapes.schemas.jobs import (
    URL_DOC,
    AttemptSettings,
    OutgoingAuthInput,
    StatsQuery,
)

NAME_LENGTH = 255
ID_LENGTH = 36


class PageQuery(Schema):
    page = Digits(range(1, 1_000_000 + 1), load_default=1)
    page_size = Digits(range(1, 100 + 1), load_default=20)


class ConfigurationInput(Schema):
    name = Text(NAME_LENGTH, doc="Unique in the agent's workspace.")
    charter = Text(65_536, shortest=0)
    schedule = Text(128, shortest=0, allow_none=True, doc="Primary cadence: UTC cron, or @every.")
    preferred_llm_tier = Choice(get_args(Tier))
    whitelist_policy = Choice(get_args(WhitelistPolicy))
    contact_approval_mode = Choice(get_args(ApprovalMode))
    proactive_opt_in = Flag()


class PatchAgent(ConfigurationInput):
    is_active = Flag()


class PutAgent(PatchAgent):
    name = Text(NAME_LENGTH, required=True, doc="Unique in the agent's workspace.")


class CreateAgent(PutAgent):
    team_id = Text(ID_LENGTH, allow_none=True, doc="Place it in this Team.")


class MoveAgent(Schema):
    workspace_type = Choice(get_args(WorkspaceType), required=True)
    team_id = Text(ID_LENGTH, allow_none=True)


class AgentsQuery(PageQuery):
    name = Text(NAME_LENGTH, doc="Only agents of exactly this name.")


class WatchInput(Schema):
    integration_id = Text(ID_LENGTH, required=True)
    operation_id = Text(NAME_LENGTH, required=True, doc="A GET that the agent is bound to.")
    parameters = Object(doc="The operation's, by name.")
    select = Text(1024, shortest=0, doc="JSON Pointer, such as /items/0/id. Default: everything.")


class PatchSchedule(AttemptSettings):
    name = Text(120)
    instruction = Text(500, shortest=0, doc="What the agent is told when it fires.")
    kind = Choice(get_args(Kind), doc="By default, once if run_at is given.")
    expression = Text(128, allow_none=True, doc="Cron, @daily or the like, or @every 2h 30m.")
    timezone = Text(64, doc="IANA zone. Default UTC.")
    run_at = Text(64, allow_none=True, doc="ISO 8601, with its offset. Z means UTC.")
    delay_sec = Whole(DELAY_SEC, doc="In place of run_at: this long from now.")
    enabled = Flag()
    watch = Nested(
        WatchInput, allow_none=True, doc="Wake the agent only when this API's answer has changed."
    )


class CreateSchedule(PatchSchedule):
    schedule_key = Text(64, required=True, doc="Your name for it: a-z, 0-9, _ and -.")


class WebhookInput(Schema):
    url = Text(2048, required=True, doc=URL_DOC)
    outgoing_auth = Nested(OutgoingAuthInput, allow_none=True)


class DryRunQuery(Schema):
    dry_run = Choice(["true", "false"], load_default="false", doc="Only say if it would change.")


class AgentRunsQuery(PageQuery):
    schedule_id = Text(ID_LENGTH)
    status = Choice(get_args(RunStatus))


class AgentStatsQuery(StatsQuery):
    schedule_id = Text(ID_LENGTH)
