"""A catalog joined with its prices, in the form that the oracle reads fastest."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mimir.pricing.price import Price
from mimir.pricing.pricing import FREE, Pricing

if TYPE_CHECKING:
    from mimir.routing.catalog import Entry

LOCAL_PRICE = Price("local", FREE)


@dataclass(slots=True)
class Offer:
    """One entry with its limits. An unpriced one holds the free price, and is excluded before that counts."""

    position: int
    entry: "Entry"
    capabilities: frozenset[str]
    p50: int
    window: int
    is_priced: bool
    price: Price
    tariff: int  # its place in `Offers.costs`


class Offers:
    """Every entry's offer, in the order that breaks ties, with the extremes that show when no filter can bite."""

    def __init__(self, entries: Sequence["Entry"], pricing: Pricing) -> None:
        self.all: list[Offer] = []
        self._tariffs: list[tuple[int, int, int, int, Price]] = []
        places: dict[object, int] = {}
        for position, entry in enumerate(entries):
            listed, listed_window = pricing.lookup(entry.model)
            price, is_priced = listed or LOCAL_PRICE, listed is not None or entry.runtime == "local"
            if (tariff := places.setdefault(price.text_steps, len(places))) == len(self._tariffs):
                self._tariffs.append((price.flat_until, *price.flat, price))
            capabilities, window = entry.as_listed(pricing).capabilities, entry.context_window or listed_window
            p50 = entry.p50_latency_ms or 0
            self.all.append(Offer(position, entry, capabilities, p50, window or sys.maxsize, is_priced, price, tariff))
        self.all.sort(key=lambda each: (each.entry.p50_latency_ms is None, each.p50, each.entry.priority))
        self.slowest = max((each.p50 for each in self.all), default=0)
        self.narrowest = min((each.window for each in self.all), default=0)
        self.are_priced = all(each.is_priced for each in self.all)

    def costs(self, tokens_in: int, tokens_out: int) -> list[int]:
        """A call's exact cost under each tariff. Snapshots of a model and its lanes share one."""
        return [
            tokens_in * input_rate + tokens_out * output_rate + fee
            if tokens_in <= flat_until
            else price.exact_text_cost(tokens_in, tokens_out)
            for flat_until, input_rate, output_rate, fee, price in self._tariffs
        ]
