"""The audit record of a decision, and the log entry of a route request."""

import base64
import os
import time
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

import msgspec

from mimir import redact
from mimir.errors import InvalidInput
from mimir.pricing.price import Price
from mimir.pricing.pricing import Pricing
from mimir.pricing.rates import RATE_NAME
from mimir.routing.catalog import Catalog, Policy
from mimir.routing.descriptor import Descriptor
from mimir.routing.oracle import Decision, Outcome, decide
from mimir.routing.snapshot import Snapshot
from mimir.validation import convert, describe, instance

RouteOutcome = Literal["placed", "no_candidate", "grant_failed"]


def new_id(prefix: str) -> str:
    return prefix + base64.b32encode(os.urandom(16)).decode().rstrip("=").lower()


class _StoredSnapshot(msgspec.Struct):
    snapshot_at: str
    degraded_lanes: list[str]
    parent_remaining: int | None


class _StoredRecord(msgspec.Struct):
    decision_id: str
    descriptor: dict[str, Any]
    snapshot: _StoredSnapshot
    entries: list[dict[str, Any]]
    rates: dict[str, Any]
    policy: dict[str, Any]
    workflow_id: str | None = None
    step_id: str | None = None
    grant_id: str | None = None


class DecisionRecord(msgspec.Struct, frozen=True):
    """An outcome with its ids, as in `DecisionRecord(outcome, workflow_id="w1")`. It never holds a key."""

    outcome: Outcome
    workflow_id: str | None = None
    step_id: str | None = None
    grant_id: str | None = None
    decision_id: str = msgspec.field(default_factory=lambda: new_id("rd_"))

    def __post_init__(self) -> None:
        if not isinstance(self.outcome, Outcome):
            raise InvalidInput("outcome", f"must be what decide gave, not {describe(self.outcome)}")
        for name in ("workflow_id", "step_id", "grant_id"):
            value = getattr(self, name)
            if value is not None:
                msgspec.structs.force_setattr(self, name, redact.text(convert(value, str, name, InvalidInput)))

    @classmethod
    def replay(cls, event: Mapping[str, Any]) -> Self:
        """Decide again from a stored `to_event()` alone, whatever today's catalog and prices are."""
        stored = convert(event, _StoredRecord, "record", InvalidInput)
        snapshot = Snapshot.assemble(
            pricing=Pricing.without_table(stored.rates),
            health=dict.fromkeys(stored.snapshot.degraded_lanes, "degraded"),
            parent_remaining=stored.snapshot.parent_remaining,
            snapshot_at=stored.snapshot.snapshot_at,
        )
        descriptor, policy = Descriptor.parse(stored.descriptor), Policy.parse(stored.policy)
        outcome = decide(descriptor, Catalog(stored.entries), policy, snapshot)
        return cls(outcome, stored.workflow_id, stored.step_id, stored.grant_id, stored.decision_id)

    def to_event(self) -> dict[str, Any]:
        """The audit map, in JSON values: the question, the verdict, and all that `replay` needs."""
        inputs = self.outcome.inputs
        snapshot = inputs.snapshot
        entries, rates = [], {}
        pricing = snapshot.pricing.with_priced_as(inputs.catalog.priced_as)
        for entry in inputs.catalog:
            price, window = pricing.lookup(entry.model)
            entries.append(entry.as_listed(pricing).to_wire() | {"context_window": entry.context_window or window})
            if price:
                rates[entry.model] = _deciding_rates(price)
        return {
            "decision_id": self.decision_id,
            "workflow_id": self.workflow_id,
            "step_id": self.step_id,
            "grant_id": self.grant_id,
            "descriptor": _masked(inputs.descriptor),
            "snapshot": {
                "snapshot_at": msgspec.to_builtins(snapshot.snapshot_at),
                "degraded_lanes": snapshot.degraded_lanes,
                "parent_remaining": snapshot.parent_remaining,
            },
            "verdict": _verdict(self.outcome),
            "entries": entries,
            "rates": rates,
            "policy": inputs.policy.to_wire(),
        }


class Caller(msgspec.Struct, frozen=True):
    """Who asked for a route: the id of their key, never the key."""

    id: str
    tenant_id: str | None = None


class Correlation(msgspec.Struct, frozen=True):
    """Where in a workflow a route was asked for."""

    workflow_id: str | None = None
    step_id: str | None = None
    parent_step_id: str | None = None


class RouteLog(msgspec.Struct, frozen=True, kw_only=True):
    """One route request, for the host's request log. `caller` and `correlation` may be given as mappings."""

    request_id: str
    caller: Caller
    correlation: Correlation = Correlation()
    outcome: RouteOutcome
    record: DecisionRecord
    error_detail: str | None = None
    ts: int = msgspec.field(default_factory=time.monotonic_ns)

    def __post_init__(self) -> None:
        if self.outcome not in get_args(RouteOutcome):
            raise InvalidInput("outcome", f"must be one of {', '.join(get_args(RouteOutcome))}")
        instance(self.record, DecisionRecord, "record", InvalidInput)
        msgspec.structs.force_setattr(self, "error_detail", redact.value(self.error_detail))
        for name, kind in (("caller", Caller), ("correlation", Correlation)):
            msgspec.structs.force_setattr(self, name, convert(getattr(self, name), kind, name, InvalidInput))

    def to_meta(self) -> dict[str, Any]:
        """A flat log row, with the decision as its one turn event."""
        failed = self.outcome == "grant_failed"
        texts = {
            "request_id": self.request_id,
            "virtual_key_id": self.caller.id,
            "tenant_id": self.caller.tenant_id,
            **msgspec.structs.asdict(self.correlation),
        }
        return {name: redact.value(text) for name, text in texts.items()} | {
            "lane": "router",
            "status": "error" if failed else "success",
            "error_class": "grant_failed" if failed else None,
            "error_detail": self.error_detail,
            "turn_events": [{"seq": 1, "ts": self.ts, "type": "routing_decision", "decision": self.record.to_event()}],
        }


def _masked(descriptor: Descriptor) -> dict[str, Any]:
    wire = descriptor.to_wire()
    return wire | {name: redact.value(wire[name]) for name in ("task_class", "exclude", "agent")}


def _verdict(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Decision):
        head = {"outcome": "placement", "model": outcome.entry.model, "lane": outcome.entry.lane}
    else:
        head = {"outcome": "no_candidate"}
    return {**head, "reasons": list(outcome.reasons), "candidates": msgspec.to_builtins(outcome.candidates)}


def _deciding_rates(price: Price) -> dict[str, int]:
    named = ((RATE_NAME.fullmatch(name), rate) for name, rate in price.rates.items())
    return {m[0]: rate for m, rate in named if m and m[1] in ("input", "output", "request") and not m[4]}
