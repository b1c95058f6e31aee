"""One model's rates, and the arithmetic on them.

Sums are exact, in millionths of a microdollar (tokens times a rate), and are rounded up once.
"""

import sys
from collections.abc import Collection, Mapping
from enum import StrEnum
from types import MappingProxyType

import msgspec

from mimir.errors import InvalidUsage, UnpricedUsage
from mimir.pricing.rates import CACHE_KINDS, FEES, INPUT_KINDS, MILLION, OUTPUT_KINDS, STAND_INS, rate_cards
from mimir.pricing.usage import STANDARD_TIERS, Usage
from mimir.validation import integer

_TIER_NAMES: dict[str | None, str | None] = {**dict.fromkeys(STANDARD_TIERS), "fast": "priority"}
_DISCOUNTED_TIERS = ("batch", "flex")
_DEAREST_SEARCH = 35_000  # Gemini 2.5's grounded prompt, the highest fee of the large providers


class QuoteStatus(StrEnum):
    """Whether a quote has a cost: `priced`, `unpriced` or `incomplete`."""

    PRICED = "priced"
    UNPRICED = "unpriced"
    INCOMPLETE = "incomplete"


class Line(msgspec.Struct, frozen=True, gc=False):
    """`count` tokens of one kind at `rate`, which is None if there is none. Fees too are for a million."""

    kind: str
    count: int
    rate: int | None


class Quote(msgspec.Struct, frozen=True):
    """A cost with its breakdown. `cost_microdollars` is None unless `status` is `priced`.

    `missing` names what made it incomplete, `stand_ins` the cache rates that another rate stood in for, and
    `percent` is what the token lines were scaled by, for fast mode or a pinned region.
    """

    model: str
    status: QuoteStatus
    cost_microdollars: int | None = None
    breakdown: tuple[Line, ...] = ()
    missing: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    percent: float = 100


def reported_quote(model: str, cost: int) -> Quote:
    return Quote(model, QuoteStatus.PRICED, cost, (Line("reported", 1, cost * MILLION),))


def round_up(exact: int) -> int:
    return -(-exact // MILLION)


class Price:
    """The rates of one model, by name: a kind, then `_above_200k` for long contexts, then a service tier."""

    def __init__(
        self,
        model: str,
        rates: Mapping[str, int],
        context_window: int | None = None,
        max_output_tokens: int | None = None,
        trusts_reported_cost: bool = False,
    ) -> None:
        self.model = model
        self._trusts_reported_cost = trusts_reported_cost
        self.rates: Mapping[str, int] = MappingProxyType(dict(rates))
        self.context_window = context_window
        self.max_output_tokens = max_output_tokens
        self._cards = rate_cards(rates)
        # (threshold, input rate, output rate, exact fee), highest first.
        self.text_steps = tuple(
            (above, card["input"], card["output"], card.get("request", 0) * MILLION)
            for above, card in self._cards[None]
        )
        # The plain rates, and the most input that they hold for.
        self.flat = self.text_steps[-1][1:]
        self.flat_until = self.text_steps[-2][0] if len(self.text_steps) > 1 else sys.maxsize
        self._has_reasoning_rate = any(name.startswith("reasoning") for name in rates)
        self.free = not any(any(step[1:]) for step in self.text_steps)

    def __reduce__(self) -> tuple[object, ...]:
        return Price, (
            self.model,
            dict(self.rates),
            self.context_window,
            self.max_output_tokens,
            self._trusts_reported_cost,
        )

    def __repr__(self) -> str:
        return f"Price({self.model!r}, {dict(self.rates)})"

    @property
    def search_fee(self) -> int:
        """Microdollars for one web search. A paid model that lists no fee gets a high one, to bound a call with."""
        return self.rates.get("search", self.rates.get("grounded_prompt", 0 if self.free else _DEAREST_SEARCH))

    def has_tier(self, service_tier: str | None) -> bool:
        """Whether there are rates for a service tier."""
        return self._tier(service_tier) is not None

    def covering_tier(self, service_tier: str | None) -> str | None:
        """The tier itself if it has rates, or else the known tier that is least likely to charge too little for it."""
        if self.has_tier(service_tier):
            return service_tier
        if service_tier in _DISCOUNTED_TIERS:
            return None
        return max(self._cards, key=lambda tier: self._cards[tier][-1][1]["output"])

    def high_estimate(self, usage: Usage) -> int:
        """A cost for usage that `quote` finds incomplete: each missing rate is the dearest known one of its side."""
        quote = self.quote(msgspec.structs.replace(usage, service_tier=self.covering_tier(usage.service_tier)))

        def dearest(kind: str) -> int:
            if kind == "search":
                return self.search_fee * MILLION
            side = "output" if kind in OUTPUT_KINDS else ("input", "cache")
            return max(rate for name, rate in self.rates.items() if name.startswith(side))

        lines = [Line(n.kind, n.count, dearest(n.kind)) if n.rate is None else n for n in quote.breakdown]
        return _total(lines, round(quote.percent * 100))

    def text_rates(self, input_tokens: int) -> tuple[int, int, int]:
        """The input rate, output rate and exact fee of a plain call with this much input."""
        for above, input_rate, output_rate, fee in self.text_steps:
            if input_tokens > above:
                return input_rate, output_rate, fee
        return self.flat

    def exact_text_cost(self, input_tokens: int, output_tokens: int) -> int:
        """The cost of a call with only uncached text, in millionths of a microdollar."""
        input_rate, output_rate, fee = self.text_rates(input_tokens)
        return input_tokens * input_rate + output_tokens * output_rate + fee

    def plain_cost(self, usage: Usage) -> int | None:
        """The cost of text and cache tokens at standard rates, or None if the usage needs a `quote`."""
        uncached, output = usage.input_tokens, usage.output_tokens
        read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        if uncached is None or output is None or not usage.is_plain:
            return None
        if usage.reasoning_tokens and self._has_reasoning_rate:
            return None
        prompt = uncached + read + written
        for above, card in self._cards[None]:  # noqa: B007
            if prompt > above:
                break
        exact = uncached * card["input"] + output * card["output"] + card.get("request", 0) * MILLION
        try:
            if read:
                exact += read * card["cache_read"]
            if written:
                exact += written * card["cache_write"]
        except KeyError:
            return None
        return -(-exact // MILLION)

    def quote(self, usage: Usage, *, long_context: bool = True) -> Quote:
        """Price usage line by line. Pass `long_context=False` for a total over several calls."""
        if self._trusts_reported_cost and usage.reported_cost_microdollars:
            return reported_quote(self.model, usage.reported_cost_microdollars)
        missing = [name for name in ("input_tokens", "output_tokens") if getattr(usage, name) is None]
        cards = self._tier(usage.service_tier)
        if cards is None:
            missing.append(f"rates for service_tier {usage.service_tier}")
        prompt = usage.prompt_tokens if long_context else 0
        card = next(card for above, card in cards or self._cards[None] if prompt > above)

        counts = _by_kind(usage)
        if "grounded_prompt" in card and "search" not in card:
            counts["grounded_prompt"] = min(counts.pop("search"), 1)
        lines = [Line(kind, count, self._rate(card, kind)) for kind, count in counts.items() if count]
        if card.get("request"):
            lines.append(Line("request", 1, card["request"] * MILLION))
        missing += [f"the {line.kind} rate" for line in lines if line.rate is None]
        if usage.speed == "fast" and "fast_percent" not in card and not self.free:
            missing.append("fast_percent")
        scale = card.get("fast_percent", 100) if usage.speed == "fast" else 100
        scale *= card.get("us_percent", 100) if usage.inference_geo == "us" else 100

        return Quote(
            self.model,
            QuoteStatus.INCOMPLETE if missing else QuoteStatus.PRICED,
            None if missing else _total(lines, scale),
            tuple(lines),
            tuple(missing),
            tuple(n.kind for n in lines if n.kind in CACHE_KINDS and n.kind not in card and not self.free),
            scale / 100,
        )

    def worst_case(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        service_tier: str | None = None,
        without: Collection[str] = (),
    ) -> int:
        """The most that a call within these bounds can cost, however its tokens are billed, searches aside.

        `without` names the kinds of rate that the caller has ruled out, such as `cache_write_1h`,
        `input_audio` or `fast_percent`. A `service_tier` may be downgraded, so standard rates count too.
        """
        input_cost, output_rate = self._dearest(input_tokens, service_tier, without)
        return round_up(input_cost + integer(output_tokens, "output_tokens", InvalidUsage) * output_rate)

    def affordable_output(
        self,
        budget_microdollars: int,
        input_tokens: int,
        *,
        service_tier: str | None = None,
        without: Collection[str] = (),
    ) -> int | None:
        """The most output whose `worst_case` is within a budget: 0 if none is, None if any amount is."""
        return affordable(budget_microdollars, *self._dearest(input_tokens, service_tier, without))

    def _dearest(self, input_tokens: int, tier: str | None, without: Collection[str]) -> tuple[int, int]:
        integer(input_tokens, "input_tokens", InvalidUsage)
        tier_cards = self._tier(tier)
        if tier_cards is None:
            raise UnpricedUsage(self.model, (f"rates for service_tier {tier}",))
        cards = [card for above, card in (*self._cards[None], *tier_cards) if input_tokens > above]

        def highest(kinds: Collection[str], least: int = 0) -> int:
            return max([least, *(card.get(k, 0) for card in cards for k in kinds if k not in without)])

        scale = highest(["us_percent"], 100) * highest(["fast_percent"], 100)
        input_rate, output_rate = (-(-highest(k) * scale // 10_000) for k in (INPUT_KINDS, OUTPUT_KINDS))
        return input_tokens * input_rate + highest(["request"]) * MILLION, output_rate

    def _tier(self, name: str | None) -> list[tuple[int, dict[str, int]]] | None:
        return self._cards.get(None if self.free else _TIER_NAMES.get(name, name))

    def _rate(self, card: Mapping[str, int], kind: str) -> int | None:
        while kind not in card:
            if kind not in STAND_INS:
                return 0 if self.free else None
            kind = STAND_INS[kind]
        return card[kind] * (MILLION if kind in FEES else 1)


def affordable(budget_microdollars: int, input_cost: int, output_rate: int) -> int | None:
    left = budget_microdollars * MILLION - input_cost
    if left < 0:
        return 0
    return left // output_rate if output_rate else None


def _total(lines: list[Line], scale: int) -> int:
    """Add lines up, with those of tokens scaled by so many ten-thousandths."""
    exact = sum(n.count * (n.rate or 0) * (10_000 if n.kind in FEES else scale) for n in lines)
    return -(-exact // (10_000 * MILLION))


def _by_kind(usage: Usage) -> dict[str, int]:
    """Split usage into counts that do not overlap. A part that claims more than its whole is cut to it."""
    counts = {}
    wholes = {
        "input": (usage.input_tokens or 0, {"input_audio": usage.input_audio_tokens}),
        "cache_read": (usage.cache_read_input_tokens, {"cache_read_audio": usage.cache_read_audio_tokens}),
        "cache_write": (
            usage.cache_creation_input_tokens,
            {
                "cache_write_1h": usage.cache_creation_1h_input_tokens,
                "cache_write_12h": usage.cache_creation_12h_input_tokens,
            },
        ),
        "output": (
            usage.output_tokens or 0,
            {
                "output_audio": usage.output_audio_tokens,
                "output_image": usage.output_image_tokens,
                "reasoning": usage.reasoning_tokens,
            },
        ),
        "search": (usage.web_search_requests, {}),
    }
    for whole, (count, parts) in wholes.items():
        counts[whole] = count
        for part, claimed in parts.items():
            if claimed:
                counts[part] = min(claimed, counts[whole])
                counts[whole] -= counts[part]
    return counts
