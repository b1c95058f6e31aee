"""Each version's operation, actor and path; former paths, links and an index of citations"""

import json
import re
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

from mimir.contract.links import hrefs, targets

revision = "0005"
down_revision = "0004"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Sorted = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("memories", sa.Column("name", sa.Text(), nullable=False, server_default="?"))
    op.add_column("memory_versions", sa.Column("project_id", Id, nullable=False, server_default="0"))
    op.add_column("memory_versions", sa.Column("path", Sorted, nullable=False, server_default="?"))
    op.execute(
        "UPDATE memory_versions SET (project_id, path) = (SELECT project_id, path FROM memories WHERE id = memory_id)"
    )
    for table, memory_id in (("memories", "id"), ("memory_versions", "memory_id")):
        _record_operations(table, memory_id)
    _create_tables()
    _index_memories()
    op.create_index("memories_names", "memories", ["project_id", "name"])
    live = sa.text("state = 'live'")
    op.create_index(
        "memories_newest", "memories", ["project_id", "updated_at"], sqlite_where=live, postgresql_where=live
    )


def _record_operations(table: str, memory_id: str) -> None:
    op.alter_column(table, "key_id", new_column_name="credential_id")
    op.alter_column(table, "retired_key_id", new_column_name="retired_credential_id")
    op.add_column(table, sa.Column("operation", sa.Text(), nullable=False, server_default="write"))
    op.add_column(table, sa.Column("actor", sa.Text(), nullable=False, server_default="?"))
    op.add_column(table, sa.Column("restores", sa.Integer()))
    op.add_column(table, sa.Column("retirement", sa.Text()))
    op.add_column(table, sa.Column("retired_by", sa.Text()))
    key = "(SELECT u.name || '/' || c.name FROM credentials c JOIN users u ON u.id = c.user_id WHERE c.id = {})"
    # An undo gave its version the date of the one that it copied, and did not record who asked for it.
    is_undo = "version > 1 AND updated_at != written_at"
    op.execute(f"""
        UPDATE {table} SET
            operation = CASE WHEN {is_undo} THEN 'undo' WHEN imported THEN 'import' ELSE 'write' END,
            actor = CASE WHEN {is_undo} THEN '' ELSE COALESCE({key.format("credential_id")}, author) END,
            restores = CASE WHEN {is_undo} THEN (
                SELECT MIN(old.version) FROM memory_versions old
                WHERE old.memory_id = {table}.{memory_id} AND old.updated_at = {table}.updated_at
            ) END,
            retired_by = {key.format("retired_credential_id")},
            retirement = CASE
                WHEN retired_at IS NULL THEN NULL WHEN {is_undo} AND retired_at = written_at THEN 'undo'
                WHEN state = 'superseded' THEN 'supersede' WHEN state = 'pruned' THEN 'prune' ELSE 'delete' END
    """)


def _create_tables() -> None:
    def reference(name: str, table: str) -> sa.Column[Any]:
        return sa.Column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)

    op.create_table(
        "former_paths",
        reference("project_id", "projects"),
        sa.Column("path", Sorted, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        reference("memory_id", "memories"),
        sa.PrimaryKeyConstraint("project_id", "path"),
        sa.Index("former_paths_memory_id_ix", "memory_id"),
        sa.Index("former_paths_names", "project_id", "name"),
    )
    op.create_table(
        "citations",
        reference("memory_id", "memories"),
        sa.Column("file", Sorted, nullable=False),
        sa.Column("project_id", Id, nullable=False),
        sa.PrimaryKeyConstraint("memory_id", "file"),
        sa.Index("citations_files", "project_id", "file"),
    )
    op.create_table(
        "links",
        reference("memory_id", "memories"),
        sa.Column("href", sa.Text(), nullable=False),
        sa.Column("choice", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("project_id", Id, nullable=False),
        sa.Column("target", Sorted, nullable=False),
        sa.PrimaryKeyConstraint("memory_id", "href", "choice"),
        sa.Index("links_targets", "project_id", "target"),
    )
    op.create_table(
        "distinct_pairs",
        reference("memory_id", "memories"),
        reference("other_id", "memories"),
        sa.PrimaryKeyConstraint("memory_id", "other_id"),
        sa.Index("distinct_pairs_other_id_ix", "other_id"),
    )


def _index_memories() -> None:
    connection, after = op.get_bind(), 0
    page = sa.text("SELECT id, project_id, path, cites, body FROM memories WHERE id > :after ORDER BY id LIMIT 200")
    while found := connection.execute(page, {"after": after}).all():
        after = found[-1].id
        names = [{"id": row.id, "name": row.path.removesuffix(".md").rpartition("/")[2]} for row in found]
        cited = [
            {"id": row.id, "project": row.project_id, "file": file}
            for row in found
            for file in {_file_key(cite["file"]) for cite in json.loads(row.cites or "[]")}
        ]
        linked = [
            {"id": row.id, "project": row.project_id, "href": href, "choice": choice, "target": target}
            for row in found
            for href in hrefs(row.body)
            for choice, target in enumerate(targets(href, row.path))
        ]
        for statement, rows in (
            ("UPDATE memories SET name = :name WHERE id = :id", names),
            ("INSERT INTO citations VALUES (:id, :file, :project)", cited),
            ("INSERT INTO links VALUES (:id, :href, :choice, :project, :target)", linked),
        ):
            if rows:
                connection.execute(sa.text(statement), rows)


def _file_key(cited: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"(?::\d+(?:[-:]\d+)?|#[\w-]+)$", "", cited))[:600]
