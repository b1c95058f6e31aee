"""Copying every table to a backup file and back, in bounded memory."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from sqlalchemy import Connection, Table, exc, func, insert, select, update

from mimir.contract.errors import Conflict, InvalidParams, NotFound, Unavailable
from mimir.storage import backup_file, schema
from mimir.storage.backup_file import Contents, Header, tables_of
from mimir.storage.database import MIGRATION_LOCK, Database
from mimir.storage.revocations import Revocations, Withheld
from mimir.storage.tables import metadata
from mimir.storage.tables.access import counters, projects, users
from mimir.storage.tables.base import new_epoch

_ROWS_AT_ONCE = 32  # each may hold a body of 1 MiB
_LOCK_WAIT_SECONDS = 30


def back_up(database: Database, path: Path) -> Header:
    """Copy one moment of a database that may be in use. It only reads, so an older format stays as it is."""
    _require_replaceable(path)
    schema.readable_format(database)
    encode = msgspec.json.Encoder().encode_lines
    with database.snapshot() as connection:
        if not (stored_format := schema.stored_format(connection)):
            raise NotFound("There is nothing to back up. Check MIMIR_DATA_DIR and MIMIR_DATABASE_URL.")
        tables = tables_of(stored_format).sorted_tables
        contents = {
            str(table.name): Contents(list(map(str, table.c.keys())), _count(connection, table)) for table in tables
        }
        header = Header(1, stored_format, datetime.now(UTC), contents)
        with backup_file.writing(path) as lines:
            lines.write(encode([header]))
            for table in tables:
                in_order = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
                for rows in connection.execute(in_order).partitions():
                    lines.write(encode(map(tuple, rows)))
            connection.rollback()  # before the file is read back, since a snapshot holds back the database's cleaning
            with suppress(Unavailable):
                database.scrub()  # a purge could not, while the snapshot was open
    return header


def restore(database: Database, path: Path, *, replace: bool = False) -> Withheld:
    """Load a backup in one transaction: its own format is built and filled, then migrated like any database.

    Access that the replaced database had taken away stays so. The result says what that left out.
    """
    schema.readable_format(database)
    try:
        with backup_file.reading(path) as (header, batches), database.write(wait=_LOCK_WAIT_SECONDS) as connection:
            tables = backup_file.known_tables(path, header)
            database.serialize(connection, MIGRATION_LOCK)
            revocations = _clear(connection, replace)
            schema.upgrade(connection, header.format)
            for table, rows in batches:
                connection.execute(insert(table), rows)
            for table in tables:
                database.after_load(connection, table)
            schema.upgrade(connection, "head")
            withheld = revocations.apply(connection) if revocations else Withheld()
            # Revisions and row ids will now recur, which an index in a running process could not tell.
            connection.execute(update(projects).values(epoch=new_epoch()))
    except (exc.IntegrityError, exc.DataError) as error:
        cause = str(error.orig).partition("\n")[0]
        raise InvalidParams(f"The rows of {path} do not fit the database ({cause}). Nothing was changed.") from error
    with suppress(Unavailable):  # the restore has happened, whether or not the log can be trimmed now
        database.scrub()
    return withheld


def _require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        if path.is_file():
            with suppress(InvalidParams), backup_file.reading(path):
                return
        raise Conflict(f"{path} exists and is not a Mimir backup. Choose another name.")


def _clear(connection: Connection, replace: bool) -> Revocations | None:
    """Drop Mimir's tables and no others, and return the access rules that they held."""
    if not schema.stored_format(connection):
        return None
    schema.upgrade(connection, "head")
    tables = metadata.sorted_tables
    if not replace and any(_holds_data(connection, table) for table in tables):
        raise Conflict("The database holds data. Nothing was changed. To replace all of it, add --replace.")
    revocations = Revocations(connection)
    for table in reversed(tables):
        table.drop(connection)
    connection.exec_driver_sql(f"DROP TABLE {schema.VERSION_TABLE}")
    return revocations


def _holds_data(connection: Connection, table: Table) -> bool:
    """Say whether a table has more than a new server's rows, which are its first user and some counters."""
    return table.name != counters.name and _count(connection, table) > (table.name == users.name)


def _count(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0
