"""The tables of users, credentials, projects and the audit log."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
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
    required("disabled_by_provider", Boolean, server_default=false()),  # if so, the provider can undo it
    sqlite_autoincrement=True,
)

identities = Table(  # who a user is at the OpenID Connect provider
    "identities",
    metadata,
    reference("user_id", "users", primary_key=True, autoincrement=False),
    required("issuer", Text),
    required("subject", Text),
    Column("email", Text),
    Column("refresh_token", Text),  # of no use without the client secret, which the database does not hold
    required("confirmed_at", Time),  # when the provider last vouched for the user
    required("checked_at", Time),  # when it was last asked to
    UniqueConstraint("issuer", "subject"),
)

identity_groups = Table(
    "identity_groups",
    metadata,
    reference("user_id", "users", primary_key=True),
    Column("name", Text, primary_key=True),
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

credentials = Table(
    "credentials",
    metadata,
    identity(),
    reference("user_id", "users", index=True),
    required("kind", Text, server_default="key"),
    required("name", Text),
    required("secret_hash", Text),  # of a key, or of the part that an authorization's refresh tokens share
    required("last_four", Text),
    required("read_only", Boolean),
    # Kept apart from credential_projects, so that deleting a credential's last project does not widen it.
    required("restricted", Boolean),
    required("created_at", Time),
    Column("expires_at", Time),
    Column("revoked_at", Time),
    Column("last_used_at", Time),
    UniqueConstraint("secret_hash", name="api_keys_secret_hash_uq"),  # SQLite cannot rename a constraint
    sqlite_autoincrement=True,
)

authorizations = Table(  # the rest of a credential of the kind "oauth"
    "authorizations",
    metadata,
    reference("credential_id", "credentials", primary_key=True, autoincrement=False),
    required("client_id", Text),
    required("redirect_uri", Text),
    required("code_hash", Text, unique=True),
    required("code_challenge", Text),
    Column("refresh_hash", Text),  # of the one refresh token that works; none until the code is used
)

access_tokens = Table(
    "access_tokens",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    reference("credential_id", "credentials", index=True),
    required("expires_at", Time),
)

device_codes = Table(  # each `mimir login` that waits for its user
    "device_codes",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    required("user_code", Text, unique=True),
    required("device", Text),
    Column("address", Text),
    required("expires_at", Time),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE")),
    Column("approved", Boolean),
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

credential_projects = Table(
    "credential_projects",
    metadata,
    reference("credential_id", "credentials", primary_key=True),
    reference("project_id", "projects", primary_key=True),
)

teams = Table(
    "teams",
    metadata,
    identity(),
    required("name", Sorted, unique=True),
    Column("provider_group", Text),  # if set, the team's members are that group's
    sqlite_autoincrement=True,
)

team_members = Table(
    "team_members",
    metadata,
    reference("user_id", "users", primary_key=True),
    reference("team_id", "teams", primary_key=True, index=True),
)

team_grants = Table(
    "team_grants",
    metadata,
    reference("project_id", "projects", primary_key=True),
    reference("team_id", "teams", primary_key=True),
    required("role", Text),
)

prefix_grants = Table(  # a team's role in every project whose repo starts with the prefix
    "prefix_grants",
    metadata,
    reference("team_id", "teams", primary_key=True),
    Column("prefix", Text, primary_key=True),
    required("role", Text),
)

access_requests = Table(
    "access_requests",
    metadata,
    reference("project_id", "projects", primary_key=True),
    reference("user_id", "users", primary_key=True),
    required("role", Text),
    required("note", Text),
    required("created_at", Time),
)

audit = Table(  # holds names rather than references: it outlives what it speaks of
    "audit",
    metadata,
    identity(),
    required("time", Time, index=True),
    Column("user_name", Text),
    Column("credential_id", Id),
    Column("credential_name", Text),
    required("tool", Text),
    Column("project", Text),
    Column("project_id", Id),  # finds its rows after a rename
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
