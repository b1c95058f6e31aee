"""The tables of users, credentials, projects and the audit log."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Integer,
    Table,
    Text,
)

from mimir.storage.tables.base import Id, Sorted, Time, identity, metadata, partial_index, reference, required

users = Table(
    "users",
    metadata,
    identity(),
    required("name", Sorted, unique=True),
    required("is_admin", Boolean),
    Column("password_hash", Text),
    required("created_at", Time),
    Column("disabled_at", Time),
    sqlite_autoincrement=True,
)

password_links = Table(
    "password_links",
    metadata,
    reference("user_id", "users", primary_key=True),
    required("secret_hash", Text, unique=True),
    required("expires_at", Time),
)

logins = Table(
    "logins",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    reference("user_id", "users", index=True),
    required("expires_at", Time),
)

api_keys = Table(
    "api_keys",
    metadata,
    identity(),
    reference("user_id", "users", index=True),
    required("name", Text),
    required("secret_hash", Text, unique=True),
    required("last_four", Text),
    required("read_only", Boolean),
    # Kept apart from key_projects, so that deleting a key's last project does not widen the key.
    required("restricted", Boolean),
    required("created_at", Time),
    Column("expires_at", Time),
    Column("revoked_at", Time),
    Column("last_used_at", Time),
    sqlite_autoincrement=True,
)

projects = Table(
    "projects",
    metadata,
    identity(),
    required("name", Sorted, unique=True),
    Column("repo", Text),
    Column("open_role", Text),  # what every user may do
    required("epoch", Text),  # renewed when rows vanish, which voids every index
    required("revision", BigInteger),
    required("memory_count", Integer),
    required("created_at", Time),
    sqlite_autoincrement=True,
)

project_repos = Table(  # a project's repo and those it had before
    "project_repos",
    metadata,
    Column("repo", Text, primary_key=True),
    reference("project_id", "projects", index=True),
)

project_grants = Table(
    "project_grants",
    metadata,
    reference("project_id", "projects", primary_key=True),
    reference("user_id", "users", primary_key=True),
    required("role", Text),
)

project_includes = Table(
    "project_includes",
    metadata,
    reference("project_id", "projects", primary_key=True),
    reference("included_id", "projects", primary_key=True),
)

key_projects = Table(
    "key_projects",
    metadata,
    reference("key_id", "api_keys", primary_key=True),
    reference("project_id", "projects", primary_key=True),
)


audit = Table(  # holds names rather than references: it outlives what it speaks of
    "audit",
    metadata,
    identity(),
    required("time", Time, index=True),
    Column("user_name", Text),
    Column("key_id", Id),
    Column("key_name", Text),
    required("tool", Text),
    Column("project", Text),
    Column("path", Text),
    Column("detail", Text),
    required("outcome", Text),
    required("duration_us", BigInteger),
    Column("address", Text),
    required("is_read", Boolean),
    partial_index("audit_failures", "time", where="outcome != 'ok'"),
)

counters = Table(  # windows shared by every process: rate limits, throttles, turns at a chore
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    required("window_end", Time),
    required("used", BigInteger),
)
