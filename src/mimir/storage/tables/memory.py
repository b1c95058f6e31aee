"""The tables of memories, their versions and what search keeps of them."""

from typing import Any, get_origin

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from mimir.contract.arguments import Cite, Evidence
from mimir.contract.results import Staleness
from mimir.storage.tables.base import Id, Sorted, Time, identity, metadata, partial_index, reference, required


class Json(TypeDecorator[Any]):
    """A typed value kept as JSON text. An empty one is kept as NULL."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._decode = msgspec.json.Decoder(shape).decode
        self._empty = "[]" if get_origin(shape) is list else "null"

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return msgspec.json.encode(value).decode() if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return self._decode(value or self._empty)


def _version_columns() -> list[Column[Any]]:
    """`mimir.memory.store.records` says what each one means."""
    return [
        required("state", Text),
        required("kind", Text),
        required("pinned", Boolean),
        required("imported", Boolean),
        required("updated_at", Time),
        required("written_at", Time),
        required("author", Text),
        required("operation", Text, server_default="write"),
        required("actor", Text, server_default="?"),
        Column("credential_id", Id),
        Column("restores", Integer),
        Column("retirement", Text),
        Column("retired_at", Time),
        Column("retired_by", Text),
        Column("retired_credential_id", Id),
        Column("superseded_by", Text),
        required("size", Integer),
        required("title", Text),
        required("summary", Text),
        Column("cites", Json(list[Cite])),
        Column("stale", Json(Staleness | None)),
        Column("source", Text),
        Column("source_hash", Text),
        Column("commit", Text, quote=True),
        Column("branch", Text),
        Column("base_at", Time),
        required("body", Text, server_default="?"),  # last, so that SQLite reads the other columns without it
    ]


memories = Table(
    "memories",
    metadata,
    identity(),
    reference("project_id", "projects"),
    required("path", Sorted),
    required("name", Text, server_default="?"),  # the path's last segment, by which a wiki link finds it
    required("depth", Integer),
    required("revision", BigInteger),
    required("version", Integer),
    *_version_columns(),
    UniqueConstraint("project_id", "path"),
    Index("memories_changes", "project_id", "revision", "id"),
    Index("memories_names", "project_id", "name"),
    partial_index("memories_newest", "project_id", "updated_at", where="state = 'live'"),
    partial_index("memories_tree", "project_id", "depth", "path", where="state = 'live'"),
    partial_index("memories_recent", "project_id", "pinned", "imported", "kind", "updated_at", where="state = 'live'"),
    partial_index(
        "memories_retired", "project_id", "retired_at", "retired_credential_id", where="retired_at IS NOT NULL"
    ),
    partial_index("memories_stale", "project_id", "path", where="stale IS NOT NULL"),
    partial_index("memories_by_key", "project_id", "written_at", "credential_id", where="credential_id IS NOT NULL"),
    sqlite_autoincrement=True,
)

memory_versions = Table(  # each as it stood when it was replaced
    "memory_versions",
    metadata,
    reference("memory_id", "memories", primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    required("replaced_at", Time),
    required("project_id", Id, server_default="0"),
    required("path", Sorted, server_default="?"),
    *_version_columns(),
    partial_index("memory_versions_by_key", "credential_id", "written_at", where="credential_id IS NOT NULL"),
    partial_index(
        "memory_versions_retired", "retired_credential_id", "retired_at", where="retired_credential_id IS NOT NULL"
    ),
)

branch_versions = Table(  # unmerged work, kept beside a memory's current version
    "branch_versions",
    metadata,
    identity(),
    reference("memory_id", "memories", index=True),
    required("project_id", Id, index=True),
    required("base_version", Integer),  # of the memory, when this one parted from it
    required("evidence", Json(Evidence)),
    *_version_columns(),
    sqlite_autoincrement=True,
)

former_paths = Table(  # where a moved memory was, until another memory takes that path
    "former_paths",
    metadata,
    reference("project_id", "projects", primary_key=True),
    Column("path", Sorted, primary_key=True),
    required("name", Text),
    reference("memory_id", "memories", index=True),
    Index("former_paths_names", "project_id", "name"),
)

citations = Table(  # an index of `memories.cites` by file
    "citations",
    metadata,
    reference("memory_id", "memories", primary_key=True),
    Column("file", Sorted, primary_key=True),
    required("project_id", Id),
    Index("citations_files", "project_id", "file"),
)

links = Table(  # the paths that each link in a body may mean, in order of preference
    "links",
    metadata,
    reference("memory_id", "memories", primary_key=True),
    Column("href", Text, primary_key=True),
    Column("choice", Integer, primary_key=True, autoincrement=False),
    required("project_id", Id),
    required("target", Sorted),
    Index("links_targets", "project_id", "target"),
)

distinct_pairs = Table(  # look-alikes that a person has said are both worth keeping
    "distinct_pairs",
    metadata,
    reference("memory_id", "memories", primary_key=True),
    reference("other_id", "memories", primary_key=True, index=True),
)

uses = Table(  # how often agents have read or been reminded of a memory
    "uses",
    metadata,
    reference("memory_id", "memories", primary_key=True, autoincrement=False),
    required("project_id", Id),
    required("times", BigInteger),
    required("weight", Double),  # see mimir.memory.store.uses
    required("last_used_at", Time),
    Index("uses_weights", "project_id", "weight"),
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
