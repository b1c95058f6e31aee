"""mimir backup and mimir restore"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import click

from mimir.access.caller import CONSOLE
from mimir.cli.admin import open_services
from mimir.contract.errors import NotFound
from mimir.memory.store.retention import purge
from mimir.server.services import open_database
from mimir.server.settings import Settings
from mimir.storage import backup as backups
from mimir.storage import backup_file
from mimir.storage.backup_file import Header


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the database to FILE, and verify the copy. The server may be running.

    \b
    mimir backup /backups/mimir-$(date +%F).gz
    """
    settings = Settings.from_environment()
    if not settings.database_url and not settings.sqlite_path.exists():
        raise click.ClickException(f"There is nothing to back up in {settings.data_path}. Check MIMIR_DATA_DIR.")
    with _file_errors("write", file), closing(open_database(settings)) as database:
        header = backups.back_up(database, file)
    click.echo(f"Wrote and verified {file}: {_summary(header)}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the data that the database holds, but not its revocations.")
@click.option("--check", is_flag=True, help="Only verify FILE.")
def restore(file: Path, replace: bool, check: bool) -> None:
    """Load a backup, whole or not at all. It may come from the other kind of database, or an older Mimir.

    \b
    MIMIR_DATABASE_URL=postgresql://mimir@db/mimir mimir restore mimir.gz
    """
    with _file_errors("read", file):
        header = backup_file.verify(file)
        taken = f"the backup of {header.created_at:%Y-%m-%d %H:%M:%S} UTC"
        if check:
            click.echo(f"Verified {taken}: {_summary(header)}.")
            return
        with closing(open_database(Settings.from_environment())) as database:
            withheld = backups.restore(database, file, replace=replace)
    audit = open_services().audit
    with audit.change(CONSOLE, "restore", taken):
        pass
    click.echo(f"Restored {taken}: {_summary(header)}.")
    if withheld.rows:
        click.echo(f"Access that was taken away since then stays so. Rows changed or left out: {withheld}.")
    for project, path in withheld.purged:
        with suppress(NotFound):  # it was written after the backup
            purge(audit, CONSOLE, project, path)
            click.echo(f"Purged {path} from {project} again.")


@contextmanager
def _file_errors(verb: str, file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"Cannot {verb} {file}: {error.strerror}.") from error


def _summary(header: Header) -> str:
    counts = ", ".join(f"{name} {header.tables[name].rows:,}" for name in ("users", "projects", "memories"))
    return f"{counts}; {header.rows:,} rows in all"
