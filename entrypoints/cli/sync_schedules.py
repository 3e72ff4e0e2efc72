import click

from agentcron.entrypoints.cli.admin.output import print_result
from agentcron.entrypoints.cli.admin.running import json_option, opened


@click.command("sync-schedules")
@json_option
def sync_schedules(as_json: bool) -> None:
    """Work out every wake time afresh.

    Run it after an update of the time zone data, once the service has been restarted with that
    data, or after a clock that was over an hour ahead. It is safe beside running workers, and
    changes nothing that is already right.
    """
    from agentcron.core.maintenance import synchronizing

    with opened() as engine:
        print_result(synchronizing.sync_schedules(engine)._asdict(), as_json=as_json)
