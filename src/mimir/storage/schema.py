"""Brings a database to the current format."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, exc, inspect

from mimir.contract.errors import Unavailable
from mimir.storage.database import MIGRATION_LOCK, VERSION_TABLE, Database, Sqlite

if TYPE_CHECKING:
    from alembic.config import Config

__all__ = ["FORMATS", "VERSION_TABLE", "alembic_config", "migrate", "readable_format", "stored_format", "upgrade"]

_MIGRATIONS = Path(__file__).with_name("migrations")
# A migration's file name starts with its revision, so a current database opens without importing Alembic.
FORMATS = sorted(file.name[:4] for file in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
_MIGRATION_WAIT_SECONDS = 600


def migrate(database: Database) -> None:
    """Bring the database to the current format, and pin this process to that format.

    Many processes may run it at once. A database from a newer Mimir is refused, untouched.
    """
    current = readable_format(database)
    if isinstance(database, Sqlite):
        _use_wal(database)
    if current != FORMATS[-1]:
        with database.write(wait=_MIGRATION_WAIT_SECONDS) as connection:
            database.serialize(connection, MIGRATION_LOCK)
            if stored_format(connection) != FORMATS[-1]:  # another process may have done it, and now needs the lock
                upgrade(connection, "head")
    database.pinned_format = FORMATS[-1]


def upgrade(connection: Connection, to_format: str) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), to_format)


def readable_format(database: Database) -> str | None:
    try:
        with database.read() as connection:
            return stored_format(connection)
    except exc.DatabaseError as error:
        raise Unavailable(
            f"The database cannot be read ({error.orig}). Check the path, or move it aside and restore a backup."
        ) from error


def stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found is not None and found not in FORMATS:
        raise Unavailable(
            f"This database has format {found}, from a newer Mimir; this one reads up to {FORMATS[-1]}. "
            "Nothing was changed. Upgrade Mimir."
        )
    return found


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config


def _use_wal(database: Sqlite) -> None:
    # This switch ignores the busy timeout, and processes that start together all try it.
    for attempts_left in reversed(range(50)):
        try:
            with database.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
            return
        except Unavailable:
            if not attempts_left:
                raise
            time.sleep(0.05)
