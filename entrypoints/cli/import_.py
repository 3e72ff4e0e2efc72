from contextlib import closing
from random import SystemRandom
from typing import TYPE_CHECKING, BinaryIO

import click

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.cli.startup import check_may_create_database
from agentcron.entrypoints.cli.transfer import ProgressLines, transferring
from agentcron.entrypoints.config.keys import existing_key_file

if TYPE_CHECKING:
    from agentcron.core.maintenance.export_format import ExportReader
    from agentcron.entrypoints.config.container import Container


@click.command("import")
@click.argument("file", default="-", type=click.File("rb"))
def import_(file: BinaryIO) -> None:
    """Fill an empty store from FILE or standard input.

    AGENTCRON_SECRET_KEY must hold the source's key. No service can start on the store until the
    import has finished. If it is interrupted, run it again.
    """
    from agentcron.core.maintenance.export_format import ExportReader
    from agentcron.core.maintenance.importing import import_store
    from agentcron.core.maintenance.upgrade import upgraded

    if file.isatty():
        raise click.UsageError("Name the FILE that `agentcron export` wrote, or pipe it in.")
    progress = ProgressLines()
    check_may_create_database()
    with transferring() as container:
        try:
            if file.seekable():
                # So that a bad file leaves the target untouched. A pipe can be read only once.
                start = file.tell()
                for count, _ in enumerate(ExportReader(file.readline).rows(), start=1):
                    progress("Checking", count)
                file.seek(start)
            export = ExportReader(file.readline)
            _check_key(container, export)
            with closing(container.store()) as store:
                rows = import_store(store, export, SystemRandom(), progress)
                # Now, so that an older export's plain text does not wait for the first start.
                upgraded(store, container.clock(), container.cipher(), SystemRandom())
        except OSError as problem:
            raise click.ClickException(f"Cannot import: {problem}.") from None
    click.echo(f"Imported {rows:,} rows. Start the service with the same key.", err=True)


def _check_key(container: "Container", export: "ExportReader") -> None:
    from agentcron.core.storage.deployment import open_salt

    settings = container.settings()
    where = (
        f"The source kept its key in the file {export.header.key_file!r}."
        if export.header.key_file
        else "The source had it in AGENTCRON_SECRET_KEY, or in a .key file beside its database."
    )
    # Asked for a cipher, a new SQLite store would make itself a key that opens nothing here.
    if not settings.secret_keys and not existing_key_file(settings.store_url):
        raise CannotStart(f"No key is set. Set AGENTCRON_SECRET_KEY to the source's key. {where}")
    cipher = container.cipher()
    try:
        open_salt(export.manifest, cipher)
    except CannotStart as wrong_key:
        raise CannotStart(f"{wrong_key} {where}") from None
