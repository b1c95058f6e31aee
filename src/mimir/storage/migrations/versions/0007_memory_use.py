"""Counts of use"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    identifier = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    memory = sa.ForeignKey("memories.id", ondelete="CASCADE")
    op.create_table(
        "uses",
        sa.Column("memory_id", identifier, memory, primary_key=True, autoincrement=False),
        sa.Column("project_id", identifier, nullable=False),
        sa.Column("times", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("last_used_at", sa.BigInteger(), nullable=False),
        sa.Index("uses_weights", "project_id", "weight"),
    )
