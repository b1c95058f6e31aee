"""The oracle: a pure function that places a workload on a catalog entry."""

import msgspec

from mimir.errors import InvalidConfig, InvalidDescriptor, InvalidUsage
from mimir.pricing.price import Price, affordable, round_up
from mimir.pricing.rates import MILLION
from mimir.routing.candidate import Candidate, Code, Reason, Verdict
from mimir.routing.catalog import Catalog, Entry, Policy
from mimir.routing.descriptor import Descriptor
from mimir.routing.offers import Offer, Offers
from mimir.routing.snapshot import Snapshot
from mimir.validation import instance, integer

_INPUT_TYPES = Descriptor, Catalog, Policy, Snapshot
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
    inputs = Inputs(descriptor, catalog, policy, snapshot)
    cap = descriptor.budget_ceiling_microdollars
    if snapshot.parent_remaining is not None:
        cap = max(0, min(cap, snapshot.parent_remaining))
    estimate = descriptor.expected_tokens
    # With no estimate, three tokens in and one out give the blended rate to rank by.
    tokens_in, tokens_out = (estimate.input, estimate.output) if estimate else (3, 1)

    candidates = list(catalog.all_ranked)
    every = catalog.offers(snapshot.pricing)
    offers, by_tariff = _filter(every, inputs, candidates), every.costs(tokens_in, tokens_out)
    costs = [by_tariff[each.tariff] for each in offers]
    order = sorted(range(len(costs)), key=costs.__getitem__)  # stable, so ties keep the offers' order
    while order and costs[order[-1]] > cap * MILLION and (estimate or not cap):
        dearest = order.pop()
        reason = Reason(Code.COST, {"projected": round_up(costs[dearest]) if estimate else None, "cap": cap})
        candidates[offers[dearest].position] = Candidate(offers[dearest].entry.id, _EXCLUDED, reason)

    if not order:
        codes = dict.fromkeys(str(candidate.reason.code) for candidate in candidates if candidate.reason)
        return NoCandidate(list(codes) or ["empty_catalog"], candidates, inputs)
    cheapest = order.pop(0)
    chosen, ranked = offers[cheapest], [offers[index].entry for index in order]
    candidates[chosen.position] = Candidate(chosen.entry.id, _CHOSEN)
    reasons = ["capability_match", "cheapest_viable" if estimate else "cheapest_by_rate"]
    projected = round_up(costs[cheapest]) if estimate else None
    return Decision(chosen.entry, ranked, reasons, candidates, projected, cap, chosen.price, inputs)


def _filter(offers: Offers, inputs: Inputs, candidates: list[Candidate]) -> list[Offer]:
    """Give the offers that pass every filter but cost, and write why each other one fails into `candidates`."""
    descriptor, allowed, health = inputs.descriptor, inputs.policy.allowed_models, inputs.snapshot.health
    needs, tolerance, bar = descriptor.capabilities, descriptor.latency_tolerance_ms, descriptor.quality_bar
    runtime = None if descriptor.runtime_preference == "any" else descriptor.runtime_preference
    size = descriptor.expected_tokens.input if descriptor.expected_tokens else 0
    is_choosy = needs or descriptor.exclude or runtime or health or allowed is not None or bar is not None
    if not is_choosy and offers.are_priced and offers.slowest <= tolerance and size <= offers.narrowest:
        return offers.all

    # One loop with the filters written in line: a function call for each would triple the time.
    passed_over, passing = frozenset(descriptor.exclude), []
    for offer in offers.all:
        entry = offer.entry
        if needs and not offer.capabilities.issuperset(needs):
            reason = Reason(Code.CAPABILITY, [need for need in needs if need not in offer.capabilities])
        elif allowed is not None and entry.model not in allowed:
            reason = Reason(Code.POLICY, "model_not_allowed")
        elif passed_over and entry.id in passed_over:
            reason = Reason(Code.POLICY, "excluded")
        elif runtime is not None and runtime != entry.runtime:
            reason = Reason(Code.RUNTIME, runtime)
        elif health and health.get(entry.lane, "ok") != "ok":
            reason = Reason(Code.HEALTH, health[entry.lane])
        elif offer.p50 > tolerance:
            reason = Reason(Code.LATENCY, offer.p50)
        elif size > offer.window:
            reason = Reason(Code.CONTEXT, offer.window)
        elif bar is not None and ((score := _score(entry, descriptor)) is None or score < bar):
            reason = Reason(Code.QUALITY, score)
        elif not offer.is_priced:
            reason = Reason(Code.UNPRICED, entry.model)
        else:
            passing.append(offer)
            continue
        candidates[offer.position] = Candidate(entry.id, _EXCLUDED, reason)
    return passing


def _score(entry: Entry, descriptor: Descriptor) -> float | None:
    return entry.quality.get(descriptor.task_class, entry.quality.get("default"))
