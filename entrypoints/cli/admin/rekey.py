from contextlib import closing
from random import SystemRandom

import click

from agentcron.entrypoints.cli.admin.output import print_result
from agentcron.entrypoints.cli.admin.running import json_option
from agentcron.entrypoints.cli.startup import check_database_exists
from agentcron.entrypoints.cli.transfer import ProgressLines, transferring
from agentcron.entrypoints.config.keys import existing_key_file


@click.command()
@json_option
def rekey(as_json: bool) -> None:
    """Re-encrypt everything, so that an old key can go.

    First restart the service with AGENTCRON_SECRET_KEY=NEW,OLD. Then run this with the same
    setting, beside the service. If it is interrupted, keep both keys and run it again.
    """
    from agentcron.core.maintenance import rekeying

    with transferring() as container:
        settings = container.settings()
        check_database_exists(settings.store_url)
        cipher, older_keys = container.cipher(), len(set(container.keys())) - 1
        # With no engine: opening one would make the store need the new key, even after a refusal.
        with closing(container.store()) as store:
            clock = container.clock()
            rewritten = rekeying.rekey(store, cipher, clock, SystemRandom(), ProgressLines())
    print_result({"records_rewritten": rewritten, "removable_keys": older_keys}, as_json=as_json)
    key_file = None if settings.secret_keys else existing_key_file(settings.store_url)
    place = key_file or "AGENTCRON_SECRET_KEY"
    click.echo(
        f"Only the first key is needed now. Remove the rest from {place}, and keep them for as "
        "long as you keep earlier backups."
        if older_keys
        else f"There is only one key. To replace it, write NEW,OLD in {place}, and restart.",
        err=True,
    )
