"""The names of rates, and which of a model's rates are in force for each service tier and prompt size."""

import re
from collections.abc import Mapping

MILLION = 1_000_000
CACHE_KINDS = ("cache_read", "cache_read_audio", "cache_write", "cache_write_1h", "cache_write_12h")
INPUT_KINDS = ("input", "input_audio", *CACHE_KINDS)
OUTPUT_KINDS = ("output", "reasoning", "output_audio", "output_image")
FEES = ("search", "grounded_prompt", "request")  # microdollars each, not for a million
SURCHARGES = ("us_percent", "fast_percent")
KINDS = (*INPUT_KINDS, *OUTPUT_KINDS, *FEES, *SURCHARGES)
TIERS = ("batch", "flex", "priority", "ultrafast", "balanced")
RATE_NAME = re.compile(rf"({'|'.join(KINDS)})(?:_above_([0-9]{{1,12}})(k?))?(?:_({'|'.join(TIERS)}))?")

# The rate that a kind of token is billed at if it has none of its own.
STAND_INS = {
    "reasoning": "output",
    "cache_read": "input",
    "cache_write": "input",
    "cache_read_audio": "cache_read",
    "cache_write_1h": "cache_write",
    "cache_write_12h": "cache_write",
}


def rate_cards(rates: Mapping[str, int]) -> dict[str | None, list[tuple[int, dict[str, int]]]]:
    """For each service tier, the rates in force above each threshold, highest first and ending with -1."""
    listed: dict[tuple[str | None, int], dict[str, int]] = {}
    for name, rate in rates.items():
        if parts := RATE_NAME.fullmatch(name):
            kind, above, thousands, tier = parts.groups()
            threshold = int(above) * (1000 if thousands else 1) if above else -1
            listed.setdefault((tier, threshold), {})[kind] = rate

    cards: dict[str | None, list[tuple[int, dict[str, int]]]] = {}
    base = listed[None, -1]
    for tier in {tier for tier, _ in listed}:
        own = listed.get((tier, -1), {})
        if "input" not in own or "output" not in own:
            continue
        card = base | own
        for kind, broader in STAND_INS.items():  # a tier's discount on cache writes holds for hourly ones too
            if broader != "input" and broader in own and kind in base and kind not in own:
                card[kind] = _scaled(base[kind], own[broader], base.get(broader, 0))
        own = card
        steps = [(-1, card)]
        for threshold in sorted({above for of, above in listed if of in (None, tier) and above >= 0}):
            # A tier that lists no long-context rate keeps its ratio to the standard one.
            long = listed.get((None, threshold), {})
            card = card | {k: _scaled(r, own.get(k, 0), base.get(k, 0)) for k, r in long.items()}
            card |= listed.get((tier, threshold), {})
            steps.append((threshold, card))
        cards[tier] = steps[::-1]
    return cards


def _scaled(rate: int, numerator: int, denominator: int) -> int:
    return -(-rate * numerator // denominator) if denominator else rate
