"""A database's contents as plain values, for comparing one with another."""

from contextlib import closing

from sqlalchemy import select

from mimir.server.services import open_database
from mimir.server.settings import Settings
from mimir.storage.backup_file import tables_of
from mimir.storage.schema import FORMATS


def database_of(server):
    """Not migrated, and closed on leaving the block."""
    return closing(open_database(Settings(**server.settings)))


def dump(server):
    with database_of(server) as database, database.snapshot() as connection:
        return {
            name: [row._asdict() for row in connection.execute(select(table).order_by(*table.primary_key))]
            for name, table in tables_of(FORMATS[-1]).tables.items()
        }


def without_restore(contents):
    """A restore renews each epoch, and adds its own audit row."""
    return contents | {
        "projects": [row | {"epoch": None} for row in contents["projects"]],
        "audit": [row for row in contents["audit"] if row["tool"] != "restore"],
    }
