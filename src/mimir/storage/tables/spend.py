"""The tables of routed spending. Money is in microdollars. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Table, Text

from mimir.storage.tables.base import Id, Sorted, Time, identity, metadata, partial_index, reference, required

budgets = Table(  # each belongs to one of a key, a user, or a team as the default for each of its members
    "budgets",
    metadata,
    identity(),
    *(
        Column(name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), unique=True)
        for name, table in {"key_id": "credentials", "user_id": "users", "team_id": "teams"}.items()
    ),
    required("amount", BigInteger),
    Column("period", Text),  # day or month; null never renews
)

budget_warnings = Table(  # so that the webhook hears each warning from one replica, once
    "budget_warnings",
    metadata,
    Column("id", Sorted, primary_key=True),  # names the budget, its amount and its period
    required("claimed_at", Time),
    Column("sent_at", Time),
)

key_days = Table(  # what one day's grants and direct calls have taken, so that a budget check adds up days, not calls
    "key_days",
    metadata,
    reference("key_id", "credentials", primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),  # since 1970, UTC
    required("committed", BigInteger),
    required("reserved", BigInteger, server_default="0"),  # the part that calls in flight have
)

route_plans = Table(  # the decision records that direct calls share
    "route_plans",
    metadata,
    Column("id", Sorted, primary_key=True),  # the record's hash
    required("record", Text),  # JSON
)

refusals = Table(
    "refusals",
    metadata,
    Column("id", Sorted, primary_key=True),  # starts with the minute
    reference("key_id", "credentials"),
    required("created_at", Time, index=True),
    required("code", Text),
    required("message", Text),
    Column("model", Text),
    Column("repo", Text),
    required("times", BigInteger),
)

route_decisions = Table(
    "route_decisions",
    metadata,
    Column("id", Sorted, primary_key=True),
    reference("key_id", "credentials"),
    required("created_at", Time, index=True),
    required("outcome", Text),
    required("task_class", Text),
    Column("model", Text),
    Column("workflow_id", Text),
    Column("step_id", Text),
    Column("route_log", Text),  # JSON, with the decision record in it
    Column("plan_id", Sorted),  # what a direct call has in place of a route log
    Column("repo", Text),
    Index("route_decisions_by_key", "key_id", "created_at", "id"),
)

route_grants = Table(
    "route_grants",
    metadata,
    Column("id", Sorted, primary_key=True),
    required("secret_hash", Text, unique=True),
    reference("key_id", "credentials"),
    required("key_secret_hash", Text),  # as it was at minting, so that rotating the key ends the grant
    required("decision_id", Sorted, unique=True),
    required("entry_id", Text),
    required("model", Text),
    Column("workflow_id", Text),
    Column("step_id", Text),
    required("budget", BigInteger),
    required("spent", BigInteger),
    required("reserved", BigInteger),
    required("created_at", Time, index=True),
    required("expires_at", Time),
    Column("ended_at", Time),  # when what was left of it went back to the key
    partial_index("route_grants_open", "key_id", "expires_at", where="ended_at IS NULL"),
)

ledger = Table(  # one row a forwarded call; it outlives its grant and its decision
    "ledger",
    metadata,
    Column("id", Sorted, primary_key=True),
    reference("key_id", "credentials"),
    Column("grant_id", Sorted),  # null for a direct call
    required("decision_id", Sorted, index=True),
    required("model", Text),
    Column("workflow_id", Text),
    Column("step_id", Text),
    Column("request_id", Text),
    required("started_at", Time, index=True),
    required("deadline", Time),
    Column("ended_at", Time),
    required("state", Text),  # see mimir.spend.calls
    required("reserved", BigInteger),
    required("cost", BigInteger),  # the reservation, until usage says otherwise
    Column("status", Integer),  # the upstream's
    Column("input_tokens", BigInteger),  # cache included
    Column("output_tokens", BigInteger),
    Column("usage", Text),  # JSON
    Column("summed_at", Time),  # when it was added to the sums below, which is after it has ended
    Column("entry_id", Text),
    Column("repo", Text),
    Column("conversation", Text),  # a hash, for calls to a task class
    Column("missing", Text),  # the rates that an unpriced call lacked
    required("basis", Text, server_default="reserved"),
    partial_index("ledger_unpriced", "started_at", where="missing IS NOT NULL"),
    partial_index("ledger_conversations", "conversation", "id", where="conversation IS NOT NULL"),
    partial_index("ledger_not_summed", "deadline", where="summed_at IS NULL"),
)

AMOUNTS = ("calls", "input_tokens", "output_tokens", "cost", "assumed")


def _sums(name: str, *groups: str) -> Table:
    return Table(
        name,
        metadata,
        Column("day", Integer, primary_key=True, autoincrement=False),  # on which the calls started
        reference("key_id", "credentials", primary_key=True),
        *(Column(group, Text, primary_key=True) for group in (*groups, "repo")),
        *(required(amount, BigInteger) for amount in AMOUNTS),
    )


model_sums = _sums("model_sums", "model")
workflow_sums = _sums("workflow_sums", "model", "workflow_id")  # a label that a call lacks is empty

captures = Table(
    "captures",
    metadata,
    Column("id", Sorted, primary_key=True),  # the call's
    required("created_at", Time, index=True),
    required("request", Text),
    required("response", Text),
)

lane_health = Table(  # only lanes whose last call failed
    "lane_health",
    metadata,
    Column("lane", Text, primary_key=True),
    required("failures", Integer),
    Column("degraded_until", Time),
    Column("saved_at", Time),  # ahead of the clock only if that was set back
)
