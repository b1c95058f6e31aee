"""Credentials, teams and single sign-on"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Time = sa.BigInteger()
Sorted = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(name: str, type_: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, **options)


def reference(name: str, table: str, *, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=nullable, **options)


def upgrade() -> None:
    _credentials()
    _teams()
    _single_sign_on()
    _audit()


def _credentials() -> None:
    # Renamed in place: the ids stay, and no table that refers to a key is rebuilt.
    op.drop_index("api_keys_user_id_ix", "api_keys")
    op.rename_table("api_keys", "credentials")
    op.create_index("credentials_user_id_ix", "credentials", ["user_id"])
    op.add_column("credentials", required("kind", sa.Text(), server_default="key"))
    op.create_table(
        "credential_projects",
        reference("credential_id", "credentials", primary_key=True),
        reference("project_id", "projects", primary_key=True),
    )
    op.execute("INSERT INTO credential_projects SELECT key_id, project_id FROM key_projects")
    op.drop_table("key_projects")
    op.create_table(
        "authorizations",
        reference("credential_id", "credentials", primary_key=True, autoincrement=False),
        required("client_id", sa.Text()),
        required("redirect_uri", sa.Text()),
        required("code_hash", sa.Text(), unique=True),
        required("code_challenge", sa.Text()),
        sa.Column("refresh_hash", sa.Text()),
    )
    op.create_table(
        "access_tokens",
        sa.Column("secret_hash", sa.Text(), primary_key=True),
        reference("credential_id", "credentials", index=True),
        required("expires_at", Time),
    )
    op.create_table(
        "device_codes",
        sa.Column("secret_hash", sa.Text(), primary_key=True),
        required("user_code", sa.Text(), unique=True),
        required("device", sa.Text()),
        sa.Column("address", sa.Text()),
        required("expires_at", Time),
        reference("user_id", "users", nullable=True),
        sa.Column("approved", sa.Boolean()),
    )


def _teams() -> None:
    op.create_table(
        "teams",
        sa.Column("id", Id, primary_key=True),
        required("name", Sorted, unique=True),
        sa.Column("provider_group", sa.Text()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "team_members",
        reference("user_id", "users", primary_key=True),
        reference("team_id", "teams", primary_key=True, index=True),
    )
    op.create_table(
        "team_grants",
        reference("project_id", "projects", primary_key=True),
        reference("team_id", "teams", primary_key=True),
        required("role", sa.Text()),
    )
    op.create_table(
        "prefix_grants",
        reference("team_id", "teams", primary_key=True),
        sa.Column("prefix", sa.Text(), primary_key=True),
        required("role", sa.Text()),
    )
    op.create_table(
        "access_requests",
        reference("project_id", "projects", primary_key=True),
        reference("user_id", "users", primary_key=True),
        required("role", sa.Text()),
        required("note", sa.Text()),
        required("created_at", Time),
    )


def _single_sign_on() -> None:
    op.add_column("users", required("disabled_by_provider", sa.Boolean(), server_default=sa.false()))
    op.create_table(
        "identities",
        reference("user_id", "users", primary_key=True, autoincrement=False),
        required("issuer", sa.Text()),
        required("subject", sa.Text()),
        sa.Column("email", sa.Text()),
        sa.Column("refresh_token", sa.Text()),
        required("confirmed_at", Time),
        required("checked_at", Time),
        sa.UniqueConstraint("issuer", "subject"),
    )
    op.create_table(
        "identity_groups",
        reference("user_id", "users", primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
    )


def _audit() -> None:
    op.execute("ALTER TABLE audit RENAME COLUMN key_id TO credential_id")
    op.execute("ALTER TABLE audit RENAME COLUMN key_name TO credential_name")
    op.add_column("audit", sa.Column("project_id", Id))
    op.execute(
        "UPDATE audit SET project_id = (SELECT id FROM projects WHERE name = audit.project"
        " AND created_at <= audit.time) WHERE project IS NOT NULL"
    )
