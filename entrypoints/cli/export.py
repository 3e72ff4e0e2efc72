import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import click

from agentcron.entrypoints.cli.startup import check_database_exists
from agentcron.entrypoints.cli.transfer import ProgressLines, transferring
from agentcron.entrypoints.config.keys import existing_key_file


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
def export(file: str) -> None:
    """Write the whole store to a new FILE or standard output.

    Stop the service first: the export fails if a worker is running or if anything writes to the
    store meanwhile. Secrets stay encrypted, so `agentcron import` needs the same key.
    """
    from agentcron.core.maintenance.exporting import export_store

    with transferring() as container:
        settings = container.settings()
        key_file = None if settings.secret_keys else existing_key_file(settings.store_url)
        try:
            check_database_exists(settings.store_url)
            with _output(file) as output, closing(container.store(allow_unsafe=True)) as store:
                rows = export_store(
                    store,
                    container.clock(),
                    output.write,
                    ProgressLines(),
                    click.format_filename(key_file) if key_file else None,
                )
        except OSError as problem:
            place = "standard output" if file == "-" else file
            raise click.ClickException(f"Cannot export to {place}: {problem.strerror}.") from None
    key = f"the key in {key_file}" if key_file else "the same AGENTCRON_SECRET_KEY"
    click.echo(f"Exported {rows:,} rows. The import needs {key}.", err=True)


@contextmanager
def _output(file: str) -> Iterator[IO[bytes]]:
    """A file appears whole, with mode 0600, and never in another's place."""
    if file == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(file)
    if os.path.lexists(path):
        raise click.ClickException(f"{path} already exists. Choose another name, or remove it.")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix="export", suffix=".partial") as draft:
        yield draft
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
