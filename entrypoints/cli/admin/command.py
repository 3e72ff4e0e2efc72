"""`agentcron admin`, whose topics are in the files beside this one."""

import click

from agentcron.entrypoints.cli.lazy_group import LazyGroup


def _topics() -> list[click.Command]:
    from agentcron.entrypoints.cli.admin.access import key, service
    from agentcron.entrypoints.cli.admin.console import login_link, sign_out
    from agentcron.entrypoints.cli.admin.people import member, org, team
    from agentcron.entrypoints.cli.admin.rekey import rekey
    from agentcron.entrypoints.cli.admin.work import agent, job

    return [org, team, member, service, key, agent, job, login_link, sign_out, rekey]


@click.group(cls=LazyGroup, load=_topics)
def admin() -> None:
    """Manage keys and their holders, halts and jobs.

    It works on the store in AGENTCRON_STORE, beside a running service. A change holds from the
    next request. Name things by name or by id. To begin:

    \b
        agentcron admin key create --member NAME
    """
