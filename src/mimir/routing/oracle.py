"""The decision itself: pure and deterministic."""

from operator import itemgetter

import msgspec

from mimir.errors import InvalidConfig, InvalidDescriptor, InvalidUsage
from mimir.pricing.price import MILLION, Price, affordable, round_up
from mimir.routing.candidate import Candidate, Code, Reason, Verdict
from mimir.routing.catalog import Catalog, Entry, Policy
from mimir.routing.descriptor import Descriptor
from mimir.routing.snapshot import Snapshot
from mimir.validation import instance, integer

_INPUT_TYPES = Descriptor, Catalog, Policy, Snapshot
_BY_COST = itemgetter(0)
_CHOSEN, _EXCLUDED = Verdict.CHOSEN, Verdict.EXCLUDED


class Inputs(msgspec.Struct, frozen=True):
    """All that a decision was made from."""

    descriptor: Descriptor
    catalog: Catalog
    policy: Policy
    snapshot: Snapshot


class Decision(msgspec.Struct, frozen=True):
    """A placement on `entry`. `ranked` holds the fallbacks, best first; `candidates` every entry's verdict.

    `projected_cost` is None without an estimate. `cap` is the lesser of the ceiling and the budget left.
    """

    entry: Entry
    ranked: list[Entry]
    reasons: list[str]
    candidates: list[Candidate]
    projected_cost: int | None
    cap: int
    price: Price
    inputs: Inputs

    @property
    def budget_checked(self) -> bool:
        """Whether there was an estimate to hold against the ceiling."""
        return self.projected_cost is not None

    def max_output_tokens(self, input_tokens: int) -> int | None:
        """The most output that `cap` pays for after this much uncached input; None if output is free."""
        input_rate, output_rate, fee = self.price.text_rates(integer(input_tokens, "input_tokens", InvalidUsage))
        return affordable(self.cap, input_tokens * input_rate + fee, output_rate)

    def __repr__(self) -> str:
        return f"Decision(entry={self.entry.id!r}, projected_cost={self.projected_cost}, reasons={self.reasons})"


class NoCandidate(msgspec.Struct, frozen=True):
    """No entry can run the workload. `reasons` are the distinct codes, or `empty_catalog`."""

    reasons: list[str]
    candidates: list[Candidate]
    inputs: Inputs

    def __repr__(self) -> str:
        return f"NoCandidate(reasons={self.reasons})"


Outcome = Decision | NoCandidate


def decide(descriptor: Descriptor, catalog: Catalog, policy: Policy, snapshot: Snapshot) -> Outcome:
    """Place a workload on the cheapest entry that passes every filter, or say why none does."""
    if (type(descriptor), type(catalog), type(policy), type(snapshot)) != _INPUT_TYPES:
        instance(descriptor, Descriptor, "descriptor", InvalidDescriptor)
        instance(catalog, Catalog, "catalog", InvalidConfig)
        instance(policy, Policy, "policy", InvalidConfig)
        instance(snapshot, Snapshot, "snapshot", InvalidConfig)
    needs = descriptor.capabilities or None
    runtime = None if descriptor.runtime_preference == "any" else descriptor.runtime_preference
    tolerance, bar = descriptor.latency_tolerance_ms, descriptor.quality_bar
    passed_over = frozenset(descriptor.exclude) if descriptor.exclude else None
    allowed, health = policy.allowed_models, snapshot.health or None
    cap = descriptor.budget_ceiling_microdollars
    if snapshot.parent_remaining is not None:
        cap = max(0, min(cap, snapshot.parent_remaining))
    exact_cap = cap * MILLION
    estimate = descriptor.expected_tokens
    # With no estimate, three tokens in and one out give the blended rate to rank by.
    tokens_in, tokens_out = (estimate.input, estimate.output) if estimate else (3, 1)

    # One loop with the filters written in line: a function call for each would triple the time.
    candidates = list(catalog.all_ranked)
    viable = []
    offers = catalog.offers(snapshot.pricing)
    for position, entry, able, p50, window, price, flat_until, input_rate, output_rate, fee in offers:
        if needs is not None and not able.issuperset(needs):
            reason = Reason(Code.CAPABILITY, [need for need in needs if need not in able])
        elif allowed is not None and entry.model not in allowed:
            reason = Reason(Code.POLICY, "model_not_allowed")
        elif passed_over is not None and entry.id in passed_over:
            reason = Reason(Code.POLICY, "excluded")
        elif runtime is not None and runtime != entry.runtime:
            reason = Reason(Code.RUNTIME, runtime)
        elif health is not None and health.get(entry.lane, "ok") != "ok":
            reason = Reason(Code.HEALTH, health[entry.lane])
        elif p50 > tolerance:
            reason = Reason(Code.LATENCY, p50)
        elif tokens_in > window and estimate:
            reason = Reason(Code.CONTEXT, window)
        elif bar is not None and ((score := _score(entry, descriptor)) is None or score < bar):
            reason = Reason(Code.QUALITY, score)
        elif price is None:
            reason = Reason(Code.UNPRICED, entry.model)
        else:
            if tokens_in > flat_until:
                input_rate, output_rate, fee = price.text_rates(tokens_in)
            exact = tokens_in * input_rate + tokens_out * output_rate + fee
            if exact <= exact_cap or (estimate is None and cap > 0):
                viable.append((exact, entry, position, price))
                continue
            reason = Reason(Code.COST, {"projected": round_up(exact) if estimate else None, "cap": cap})
        candidates[position] = Candidate(entry.id, _EXCLUDED, reason)

    inputs = Inputs(descriptor, catalog, policy, snapshot)
    if not viable:
        codes = dict.fromkeys(str(candidate.reason.code) for candidate in candidates if candidate.reason)
        return NoCandidate(list(codes) or ["empty_catalog"], candidates, inputs)
    viable.sort(key=_BY_COST)  # stable, so ties keep the catalog's tie order
    exact, entry, position, price = viable.pop(0)
    candidates[position] = Candidate(entry.id, _CHOSEN)
    reasons = ["capability_match", "cheapest_viable" if estimate else "cheapest_by_rate"]
    projected = round_up(exact) if estimate else None
    return Decision(entry, [row[1] for row in viable], reasons, candidates, projected, cap, price, inputs)


def _score(entry: Entry, descriptor: Descriptor) -> float | None:
    return entry.quality.get(descriptor.task_class, entry.quality.get("default"))
