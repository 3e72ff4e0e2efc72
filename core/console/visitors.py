"""Who is using the console, and what they may see and change. It is read afresh every time."""

from dataclasses import dataclass

from agentcron.core.access.authority import (
    OPERATOR_ID,
    ApiKey,
    Caller,
    Member,
    holder_of,
    team_workspace,
)
from agentcron.core.access.workspaces import Workspace
from agentcron.core.agents.agent import Agent
from agentcron.core.agents.agent_repository import find_agent
from agentcron.core.base.errors import Refusal
from agentcron.core.base.identifiers import is_id
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import JOBS
from agentcron.core.listing.indexing import EVERYWHERE
from agentcron.core.management.owning import is_owned_by
from agentcron.core.storage.transaction import Transaction

FRESH_FOR_MINUTES = 10


@dataclass(frozen=True)
class Visitor:
    """A member, a job's owner, or with neither the operator."""

    signed_in_at_ms: int
    member: Member | None = None
    job_id: str | None = None

    @property
    def is_operator(self) -> bool:
        return self.member is None and self.job_id is None

    @property
    def owner_id(self) -> str | None:
        """The member as whom they own jobs and use targets. A job's token has none."""
        return self.member.id if self.member else OPERATOR_ID if self.is_operator else None

    @property
    def is_viewer(self) -> bool:
        """A job of no agent's is in no organization, so every role must be a viewer's."""
        return self.member is not None and set(self.member.roles.values()) == {"viewer"}

    @property
    def may_create_jobs(self) -> bool:
        return self.owner_id is not None and not self.is_viewer

    def may_edit(self, job: Job) -> bool:
        """Whether they may edit and delete it: their own job or, for the operator, any member's."""
        owner_id = job.access.member_id if self.is_operator else self.owner_id
        return self.may_create_jobs and owner_id is not None and is_owned_by(job, owner_id)

    def is_fresh_member(self, now_ms: int) -> bool:
        is_recent = now_ms - self.signed_in_at_ms <= FRESH_FOR_MINUTES * MINUTE_MS
        return self.member is not None and is_recent

    def caller(self, tx: Transaction, organization_id: str | None) -> Caller | None:
        """The member as an API caller, with the authority of a key to that organization."""
        if self.member is None:
            return None
        key = ApiKey(
            id="console",
            prefix="",
            scopes=["agents:read", "agents:manage"],
            created_at_ms=self.signed_in_at_ms,
            member_id=self.member.id,
            organization_id=organization_id,
        )
        return Caller(key, self.member) if holder_of(tx, key) else None

    def workspaces(self, tx: Transaction) -> list[Workspace]:
        """The workspaces that a member reaches. Other visitors have none of their own."""
        found: list[Workspace] = []
        for organization_id in (None, *self.member.roles) if self.member else ():
            if caller := self.caller(tx, organization_id):
                found += [caller.home, *map(team_workspace, caller.teams(tx))]
        return found

    def workspace_ids(self, tx: Transaction) -> list[str]:
        """The ids under which the index holds the agents that they reach."""
        return [EVERYWHERE] if self.is_operator else [each.id for each in self.workspaces(tx)]

    def agent(self, tx: Transaction, agent_id: str, *, to_change: bool = False) -> Agent:
        """The agent with this id. One that the visitor does not reach is refused as not found."""
        agent = find_agent(tx, agent_id)
        if agent is None or agent.configuration.deleted:
            raise _not_found()
        if not self.is_operator:
            caller = self.caller(tx, agent.workspace.organization_id)
            if caller is None or not caller.reaches(tx, agent.id, agent.workspace):
                raise _not_found()
        if to_change and not self.may_change(tx, agent):
            raise Refusal("forbidden", "Your role lets you view this agent, but not change it.")
        return agent

    def may_change(self, tx: Transaction, agent: Agent | None) -> bool:
        """Whether they may change an agent that they reach or, with None, a job of no agent's."""
        if agent is None:
            return not self.is_viewer
        caller = self.caller(tx, agent.workspace.organization_id)
        return caller is None or not caller.is_viewer

    def job(
        self, tx: Transaction, job_id: str, *, to_change: bool = False
    ) -> tuple[Job, Agent | None]:
        """The job with this id and its agent, if it has one."""
        job = tx.get(JOBS, job_id) if is_id("job", job_id) else None
        if job and job.owner:
            return job, self.agent(tx, job.owner.agent_id, to_change=to_change)
        is_owned = job and self.member and is_owned_by(job, self.member.id)
        if not (job and (self.is_operator or is_owned or job.id == self.job_id)):
            raise _not_found()
        if to_change and not self.may_change(tx, None):
            raise Refusal("forbidden", "Your role lets you view this job, but not change it.")
        return job, None


def _not_found() -> Refusal:
    return Refusal("not_found", "It does not exist, or your sign-in does not reach it.")
