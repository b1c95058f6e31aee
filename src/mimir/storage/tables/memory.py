"""The tables of memories, their versions and what search keeps of them."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from mimir.storage.tables.base import Id, Sorted, Time, identity, metadata, partial_index, reference, required


def _version_columns() -> list[Column[Any]]:
    return [
        required("state", Text),  # see mimir.memory.store.rows
        required("kind", Text),
        required("pinned", Boolean),
        required("imported", Boolean),
        required("updated_at", Time),
        required("written_at", Time),  # later than updated_at only when an export was brought back
        required("author", Text),
        Column("key_id", Id),
        Column("retired_at", Time),
        Column("retired_key_id", Id),
        Column("superseded_by", Text),
        required("size", Integer),  # of the body, in bytes
        required("title", Text),
        required("summary", Text),
        Column("cites", Text),  # JSON
        Column("stale", Text),  # JSON
        required("body", Text),  # last, so that SQLite reads the other columns without it
    ]


memories = Table(
    "memories",
    metadata,
    identity(),
    reference("project_id", "projects"),
    required("path", Sorted),
    required("depth", Integer),
    required("revision", BigInteger),
    required("version", Integer),
    *_version_columns(),
    UniqueConstraint("project_id", "path"),
    Index("memories_changes", "project_id", "revision", "id"),
    partial_index("memories_tree", "project_id", "depth", "path", where="state = 'live'"),
    partial_index("memories_recent", "project_id", "pinned", "imported", "kind", "updated_at", where="state = 'live'"),
    partial_index("memories_retired", "project_id", "retired_at", "retired_key_id", where="retired_at IS NOT NULL"),
    partial_index("memories_stale", "project_id", "path", where="stale IS NOT NULL"),
    partial_index("memories_by_key", "project_id", "written_at", "key_id", where="key_id IS NOT NULL"),
    sqlite_autoincrement=True,
)

memory_versions = Table(  # each as it stood when it was replaced
    "memory_versions",
    metadata,
    reference("memory_id", "memories", primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    required("replaced_at", Time),
    *_version_columns(),
    partial_index("memory_versions_by_key", "key_id", "written_at", where="key_id IS NOT NULL"),
    partial_index("memory_versions_retired", "retired_key_id", "retired_at", where="retired_key_id IS NOT NULL"),
)

folders = Table(  # counts of live memories, so that tree and digest do not grow with a project
    "folders",
    metadata,
    reference("project_id", "projects", primary_key=True),
    Column("depth", Integer, primary_key=True, autoincrement=False),
    Column("path", Sorted, primary_key=True),
    required("memory_count", Integer),
)

passages = Table(
    "passages",
    metadata,
    identity(),
    reference("memory_id", "memories"),
    required("project_id", Id),
    required("model", Text),
    required("hash", LargeBinary),
    required("span_start", Integer),
    required("span_end", Integer),
    required("revision", BigInteger),
    required("failures", Integer),
    required("leased_until", Time),
    Column("vector", LargeBinary),
    UniqueConstraint("memory_id", "model", "hash"),
    Index("passages_changes", "project_id", "revision", "id"),
    partial_index("passages_backlog", "model", "project_id", "id", where="vector IS NULL"),
    sqlite_autoincrement=True,
)

analyses = Table(  # a cache of each memory's index terms, which makes a cold index load several times quicker
    "analyses",
    metadata,
    reference("memory_id", "memories", primary_key=True, autoincrement=False),
    required("revision", BigInteger),  # of the memory, when this was made
    required("format", Integer),
    required("analysed", LargeBinary),
)
