"""The backup file, alike for every database: gzip of JSON lines, a header and then each table's rows as arrays."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from sqlalchemy import BigInteger, Integer, MetaData, Table, TypeDecorator, create_engine, event

from mimir.contract.errors import InvalidParams
from mimir.storage import schema
from mimir.storage.tables import metadata

_LONGEST_LINE = 256 * 1024 * 1024
_BATCH_BYTES = 2 * 1024 * 1024
_BATCH_ROWS = 1000
Batch = tuple[Table, list[dict[str, Any]]]


class Contents(msgspec.Struct):
    columns: list[str]
    rows: int


class Header(msgspec.Struct):
    mimir_backup: Literal[1]
    format: str  # of the database
    created_at: datetime
    tables: dict[str, Contents]  # in the file's order, which puts a table after those that it refers to

    @property
    def rows(self) -> int:
        return sum(contents.rows for contents in self.tables.values())


@cache
def tables_of(stored_format: str) -> MetaData:
    """Return a format's tables, with values as they are stored. An older format's are whatever its migrations make."""
    found = MetaData()
    if stored_format == schema.FORMATS[-1]:
        for table in metadata.sorted_tables:
            for column in table.to_metadata(found).c:
                column.type = column.type.impl_instance if isinstance(column.type, TypeDecorator) else column.type
        return found

    @event.listens_for(found, "column_reflect")
    def for_any_database(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
        column["type"] = BigInteger() if isinstance(column["type"], Integer) else column["type"].as_generic()

    with create_engine("sqlite://").begin() as scratch:
        schema.upgrade(scratch, stored_format)
        found.reflect(scratch, only=lambda name, _: name != schema.VERSION_TABLE)
    return found


@contextmanager
def writing(path: Path) -> Iterator[gzip.GzipFile]:
    """Open a private backup file, which takes its name only once it is on disk and has been read back whole."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as lines:
                yield lines
            file.flush()
            os.fsync(descriptor)
        verify(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def reading(path: Path) -> Iterator[tuple[Header, Iterator[Batch]]]:
    """Open a backup file. Its checksum is at the end, so the rows are sound only once all have been read."""
    with gzip.open(path) as lines:
        with _as_damage(path, "is not a Mimir backup, or is damaged"):
            header = msgspec.json.decode(lines.readline(_BATCH_BYTES), type=Header)
        yield header, _batches(path, header, lines)


def verify(path: Path) -> Header:
    with reading(path) as (header, batches):
        for _ in batches:
            pass
    return header


def known_tables(path: Path, header: Header) -> list[Table]:
    if header.format not in schema.FORMATS:
        raise InvalidParams(
            f"{path} has format {header.format}, from a newer Mimir; this one reads up to {schema.FORMATS[-1]}. "
            "Nothing was changed. Upgrade Mimir."
        )
    tables = tables_of(header.format).tables
    listed = {name: sorted(contents.columns) for name, contents in header.tables.items()}
    if listed != {name: sorted(table.c.keys()) for name, table in tables.items()}:
        raise InvalidParams(f"{path} is damaged: its tables are not those of its format. Nothing was changed.")
    return [tables[name] for name in header.tables]


def _batches(path: Path, header: Header, lines: gzip.GzipFile) -> Iterator[Batch]:
    with _as_damage(path, "is damaged"):
        for table in known_tables(path, header):
            contents = header.tables[table.name]
            columns = [table.c[name] for name in contents.columns]
            types = [each.type.python_type | None if each.nullable else each.type.python_type for each in columns]
            decode = msgspec.json.Decoder(tuple[*types]).decode  # type: ignore[valid-type]
            batch, size = [], 0
            for left in reversed(range(contents.rows)):
                line = lines.readline(_LONGEST_LINE)
                batch.append(dict(zip(contents.columns, decode(line), strict=True)))
                size += len(line)
                if not left or size > _BATCH_BYTES or len(batch) == _BATCH_ROWS:
                    yield table, batch
                    batch, size = [], 0
        if lines.read(1):
            raise ValueError("it has more rows than its header says")


@contextmanager
def _as_damage(path: Path, verdict: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise InvalidParams(f"{path} {verdict} ({error}). Nothing was changed.") from error
