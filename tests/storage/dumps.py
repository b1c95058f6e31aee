"""A database's contents as plain values, for comparing one with another."""

from contextlib import closing

from sqlalchemy import Text, TypeDecorator, select, type_coerce

from mimir.server.services import open_database
from mimir.server.settings import Settings
from mimir.storage.tables import metadata


def database_of(server):
    """Not migrated, and closed on leaving the block."""
    return closing(open_database(Settings(**server.settings)))


def dump(server):
    with database_of(server) as database, database.snapshot() as connection:
        return {
            name: [
                row._asdict()
                for row in connection.execute(select(*map(_as_stored, table.c)).order_by(*table.primary_key))
            ]
            for name, table in metadata.tables.items()
        }


def _as_stored(column):
    return type_coerce(column, Text).label(column.name) if isinstance(column.type, TypeDecorator) else column


def without_restore(contents):
    """A restore renews each epoch, and adds its own audit row."""
    return contents | {
        "projects": [row | {"epoch": None} for row in contents["projects"]],
        "audit": [row for row in contents["audit"] if row["tool"] != "restore"],
    }
