"""Why each candidate of a decision won or lost, in words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mimir.pricing.price import Price, round_up
from mimir.routing.candidate import Code, Verdict
from mimir.routing.catalog import Entry
from mimir.routing.descriptor import Descriptor
from mimir.routing.oracle import Decision
from mimir.routing.record import DecisionRecord
from mimir.spend.money import dollars


class Contender(NamedTuple):
    entry: Entry
    verdict: str
    code: str | None
    why: str


def contenders(event: Mapping[str, Any]) -> list[Contender]:
    """Explains each candidate, best first, by the catalog and rates that the record had."""
    outcome = DecisionRecord.replay(event).outcome
    inputs, found = outcome.inputs, []
    if isinstance(outcome, Decision):
        best = _cost(outcome.price, inputs.descriptor)
        found.append(Contender(outcome.entry, Verdict.CHOSEN, None, f"The cheapest that fits: {best[1]}."))
        for entry in outcome.ranked:
            exact, shown = _cost(inputs.snapshot.pricing.price(entry.model), inputs.descriptor)
            why = f"Dearer: {shown}." if exact > best[0] else f"As cheap, but {_why_behind(entry, outcome.entry)}."
            found.append(Contender(entry, Verdict.RANKED, None, why))
    for candidate in outcome.candidates:
        if reason := candidate.reason:
            entry = inputs.catalog[candidate.id]
            why = _why_excluded(reason.code, reason.detail, entry, inputs.descriptor)
            found.append(Contender(entry, candidate.verdict, reason.code, why))
    return found


def _why_behind(entry: Entry, chosen: Entry) -> str:
    """Names the first tie-breaker on which the entry lost."""
    if entry.p50_latency_ms != chosen.p50_latency_ms:
        own = "has no known latency" if entry.p50_latency_ms is None else f"usually takes {entry.p50_latency_ms:,} ms"
        return f"it {own}, and {chosen.id} takes {chosen.p50_latency_ms:,} ms"
    if entry.priority != chosen.priority:
        return f"its priority is {entry.priority}, and {chosen.id} has {chosen.priority} (the lower wins)"
    return f"{chosen.id} comes first in the catalog"


def _cost(price: Price | None, asked: Descriptor) -> tuple[int, str]:
    """What the oracle sorts by, and how to say it."""
    if price is None or price.free:
        return 0, "free"
    estimate = asked.expected_tokens
    tokens_in, tokens_out = (estimate.input, estimate.output) if estimate else (3, 1)
    rate_in, rate_out, _ = price.text_rates(tokens_in)
    exact = price.exact_text_cost(tokens_in, tokens_out)
    rates = f"{dollars(rate_in)} in and {dollars(rate_out)} out for a million tokens"
    return exact, f"{dollars(round_up(exact))} for this estimate" if estimate else rates


def _why_excluded(code: str, detail: Any, entry: Entry, asked: Descriptor) -> str:
    match code:
        case Code.CAPABILITY:
            return f"It lacks {', '.join(detail)}."
        case Code.POLICY:
            return "The request excluded it." if detail == "excluded" else "The policy does not allow this model."
        case Code.RUNTIME:
            return f"It is {entry.runtime}, and the request asked for {detail}."
        case Code.HEALTH:
            return f"Its lane, {entry.lane}, is {detail}."
        case Code.LATENCY:
            return f"It usually takes {detail:,} ms, and the request allows {asked.latency_tolerance_ms:,}."
        case Code.CONTEXT:
            return f"The expected input is over its window of {detail:,} tokens."
        case Code.QUALITY:
            score = "has no score" if detail is None else f"scores {detail:g}"
            return f"It {score} for this task, and the bar is {asked.quality_bar:g}."
        case Code.UNPRICED:
            return "It has no price, and an unknown price is never taken for free."
        case Code.COST if detail["projected"] is None:
            return "It is paid for, and the key has no budget left."
        case Code.COST:
            limit = "the ceiling is" if detail["cap"] == asked.budget_ceiling_microdollars else "the key has only"
            return f"It would cost {dollars(detail['projected'])}, and {limit} {dollars(detail['cap'])}."
    return str(detail)
