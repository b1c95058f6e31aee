"""The tables of routed spending. Money is in microdollars. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from mimir.storage.tables.base import Sorted, Time, metadata, partial_index, reference, required

key_budgets = Table(
    "key_budgets",
    metadata,
    reference("key_id", "credentials", primary_key=True),
    required("amount", BigInteger),
    Column("period", Text),  # day or month; null never renews
)

key_days = Table(  # what the grants minted on one day have taken, so that a budget check adds up days, not calls
    "key_days",
    metadata,
    reference("key_id", "credentials", primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),  # since 1970, UTC
    required("committed", BigInteger),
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
    required("route_log", Text),  # JSON, with the decision record in it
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
    required("grant_id", Sorted),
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
    partial_index("ledger_not_summed", "deadline", where="summed_at IS NULL"),
)

AMOUNTS = ("calls", "input_tokens", "output_tokens", "cost", "assumed")


def _sums(name: str, *groups: str) -> Table:
    return Table(
        name,
        metadata,
        Column("day", Integer, primary_key=True, autoincrement=False),  # on which the calls started
        reference("key_id", "credentials", primary_key=True),
        *(Column(group, Text, primary_key=True) for group in groups),
        *(required(amount, BigInteger) for amount in AMOUNTS),
    )


model_sums = _sums("model_sums", "model")
workflow_sums = _sums("workflow_sums", "model", "workflow_id")  # the id is empty for calls with none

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
)
