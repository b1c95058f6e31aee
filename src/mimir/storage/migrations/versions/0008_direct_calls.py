"""Direct calls and users' budgets"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Sorted = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
AMOUNTS = ("calls", "input_tokens", "output_tokens", "cost", "assumed")


def required(name: str, type_: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, **options)


def reference(name: str, table: str, *, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=nullable, **options)


def upgrade() -> None:
    _budgets()
    _decisions()
    _ledger()
    _sums("model_sums", "model")
    _sums("workflow_sums", "model", "workflow_id")
    op.add_column("lane_health", sa.Column("saved_at", sa.BigInteger()))
    op.create_table(
        "refusals",
        sa.Column("id", Sorted, primary_key=True),
        reference("key_id", "credentials"),
        required("created_at", sa.BigInteger(), index=True),
        required("code", sa.Text()),
        required("message", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("repo", sa.Text()),
        required("times", sa.BigInteger()),
    )


def _budgets() -> None:
    op.create_table(
        "budgets",
        sa.Column("id", Id, primary_key=True),
        reference("key_id", "credentials", nullable=True, unique=True),
        reference("user_id", "users", nullable=True, unique=True),
        reference("team_id", "teams", nullable=True, unique=True),
        required("amount", sa.BigInteger()),
        sa.Column("period", sa.Text()),
    )
    op.execute("INSERT INTO budgets (key_id, amount, period) SELECT key_id, amount, period FROM key_budgets")
    op.drop_table("key_budgets")
    op.create_table(
        "budget_warnings",
        sa.Column("id", Sorted, primary_key=True),
        required("claimed_at", sa.BigInteger()),
        sa.Column("sent_at", sa.BigInteger()),
    )
    op.add_column("key_days", required("reserved", sa.BigInteger(), server_default="0"))
    op.execute(
        "UPDATE key_days SET reserved = (SELECT COALESCE(SUM(g.reserved), 0) FROM route_grants g "
        "WHERE g.key_id = key_days.key_id AND g.created_at >= key_days.day * 86400000000 "
        "AND g.created_at < (key_days.day + 1) * 86400000000)"
    )


def _decisions() -> None:
    op.create_table("route_plans", sa.Column("id", Sorted, primary_key=True), required("record", sa.Text()))
    with op.batch_alter_table("route_decisions") as table:
        table.alter_column("route_log", nullable=True)
        table.add_column(sa.Column("plan_id", Sorted))
        table.add_column(sa.Column("repo", sa.Text()))


def _ledger() -> None:
    op.drop_index("ledger_not_summed", "ledger")
    with op.batch_alter_table("ledger") as table:
        table.alter_column("grant_id", nullable=True)
        for name in ("entry_id", "repo", "conversation", "missing"):
            table.add_column(sa.Column(name, sa.Text()))
        table.add_column(required("basis", sa.Text(), server_default="reserved"))
    op.execute("UPDATE ledger SET basis = 'exact' WHERE state IN ('settled', 'overrun')")
    op.execute("UPDATE ledger SET basis = 'free' WHERE state IN ('error', 'unreachable')")
    for name, columns, where in (
        ("ledger_not_summed", ["deadline"], sa.text("summed_at IS NULL")),
        ("ledger_unpriced", ["started_at"], sa.text("missing IS NOT NULL")),
        ("ledger_conversations", ["conversation", "id"], sa.text("conversation IS NOT NULL")),
    ):
        op.create_index(name, "ledger", columns, sqlite_where=where, postgresql_where=where)


def _sums(name: str, *groups: str) -> None:
    """Makes the table anew, since the repo joins its primary key."""
    op.execute(f"CREATE TABLE old_sums AS SELECT * FROM {name}")
    op.drop_table(name)
    op.create_table(
        name,
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        reference("key_id", "credentials", primary_key=True),
        *(sa.Column(group, sa.Text(), primary_key=True) for group in (*groups, "repo")),
        *(required(amount, sa.BigInteger()) for amount in AMOUNTS),
    )
    columns = ", ".join(["day", "key_id", *groups, *AMOUNTS])
    op.execute(f"INSERT INTO {name} ({columns}, repo) SELECT {columns}, '' FROM old_sums")
    op.drop_table("old_sums")
