"""The source of an import, where in git a version was written, and branch versions"""

import json
import re
import unicodedata
from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ADDED = ("source", "source_hash", "commit", "branch")


def upgrade() -> None:
    for table in ("memories", "memory_versions"):
        for name in _ADDED:
            op.add_column(table, sa.Column(name, sa.Text(), quote=True))
        op.add_column(table, sa.Column("base_at", sa.BigInteger()))
        _put_body_last(table)
    _record_sources()
    optional_text = ("retirement", "retired_by", "superseded_by", "cites", "stale", *_ADDED)
    op.create_table(
        "branch_versions",
        sa.Column("id", Id, primary_key=True),
        sa.Column("memory_id", Id, sa.ForeignKey("memories.id", ondelete="CASCADE"), nullable=False),
        sa.Column("project_id", Id, nullable=False),
        sa.Column("base_version", sa.Integer(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("state", "kind", "author", "title", "summary")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("pinned", "imported")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("updated_at", "written_at")),
        sa.Column("operation", sa.Text(), nullable=False, server_default="write"),
        sa.Column("actor", sa.Text(), nullable=False, server_default="?"),
        *(sa.Column(name, Id) for name in ("credential_id", "retired_credential_id")),
        sa.Column("restores", sa.Integer()),
        *(sa.Column(name, sa.BigInteger()) for name in ("retired_at", "base_at")),
        sa.Column("size", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), quote=True) for name in optional_text),
        sa.Column("body", sa.Text(), nullable=False, server_default="?"),
        sa.Index("branch_versions_memory_id_ix", "memory_id"),
        sa.Index("branch_versions_project_id_ix", "project_id"),
        sqlite_autoincrement=True,
    )


def _put_body_last(table: str) -> None:
    """SQLite reaches a column by reading those before it, and a body can be large."""
    if op.get_bind().dialect.name != "sqlite":
        op.alter_column(table, "body", server_default="?")
        return
    op.alter_column(table, "body", new_column_name="old_body")
    op.add_column(table, sa.Column("body", sa.Text(), nullable=False, server_default="?"))
    op.execute(f"UPDATE {table} SET body = old_body, old_body = ''")
    op.execute(f"ALTER TABLE {table} DROP COLUMN old_body")


def _record_sources() -> None:
    """An import cited its file first, and its body is that file's text."""
    connection, after = op.get_bind(), 0
    page = sa.text(
        "SELECT id, path, cites, body FROM memories WHERE imported AND cites IS NOT NULL AND id > :after"
        " ORDER BY id LIMIT 200"
    )
    record = sa.text("UPDATE memories SET source = :source, source_hash = :hash WHERE id = :id")
    while found := connection.execute(page, {"after": after}).all():
        after = found[-1].id
        known = [
            {"id": row.id, "source": file, "hash": sha256(re.sub("\r\n?", "\n", row.body).encode()).hexdigest()[:16]}
            for row in found
            if _name(file := json.loads(row.cites)[0]["file"]) == _name(row.path)
        ]
        if known:
            connection.execute(record, known)


def _name(file: str) -> str:
    return "-".join(unicodedata.normalize("NFC", file.lower()).rpartition("/")[2].removesuffix(".md").split())
