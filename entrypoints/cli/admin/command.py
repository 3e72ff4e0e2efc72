from functools import cache

import click


class _Topics(click.Group):
    """Imports its commands on first use, so that they do not slow the start of the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_topics())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self.commands = _topics()
        return super().get_command(ctx, cmd_name)


@cache
def _topics() -> dict[str, click.Command]:
    from agentcron.entrypoints.cli.admin.access import key, service
    from agentcron.entrypoints.cli.admin.console import login_link, sign_out
    from agentcron.entrypoints.cli.admin.people import member, org, team
    from agentcron.entrypoints.cli.admin.rekey import rekey
    from agentcron.entrypoints.cli.admin.work import agent, job

    return {
        str(topic.name): topic
        for topic in (org, team, member, service, key, agent, job, login_link, sign_out, rekey)
    }


@click.group(cls=_Topics)
def admin() -> None:
    """Manage keys and their holders, halts and jobs.

    It works on the store in AGENTCRON_STORE, beside a running service. A change holds from the
    next request. Name things by name or by id. To begin:

    \b
        agentcron admin key create --member NAME
    """
