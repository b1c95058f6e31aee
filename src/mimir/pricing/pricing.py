"""Configured rates over a price table."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Self

import msgspec

from mimir.errors import InvalidConfig, InvalidUsage, UnpricedModel, UnpricedUsage
from mimir.pricing import names
from mimir.pricing.price import Price, Quote, QuoteStatus, reported_quote
from mimir.pricing.rates import KINDS, RATE_NAME
from mimir.pricing.table import Listing, Table, bundled
from mimir.pricing.usage import Usage
from mimir.signals import Hook, MissingCacheRate, as_hooks, emit
from mimir.validation import convert, describe, instance, integer, mapping, nearest

RateMapping = Mapping[str, Mapping[str, int]]
FREE = {"input": 0, "output": 0}
LOCAL_PROVIDERS = frozenset({"ollama", "ollama_chat", "lemonade", "llamafile", "lm_studio"})
_MAKERS = ("anthropic:", "openai:", "gemini:")  # offered before those who resell their models
_LONG_CONTEXT = 200_000
_MAX_REMEMBERED = 20_000  # names may come from callers


class Pricing:
    """Prices calls. Each rate comes from `rates` (model → name → µ$ a million tokens), else from a table.

    The table is the bundled one, or the file at `db_path` in LiteLLM's format.
    """

    def __init__(
        self,
        rates: RateMapping | None = None,
        db_path: str | os.PathLike[str] | None = None,
        *,
        hooks: Iterable[Hook] = (),
    ) -> None:
        models = mapping({} if rates is None else rates, "pricing", InvalidConfig)
        self._configured = {model: _checked(model, named) for model, named in models.items()}
        if not isinstance(db_path, str | os.PathLike | None):
            raise InvalidConfig("pricing_db_path", f"must be a path, not {describe(db_path)}")
        self._table = bundled() if db_path is None else Table.open(db_path)
        self._hooks = as_hooks(hooks)
        self._priced_as: dict[str, str] = {}
        self._listed: dict[str, tuple[Price | None, int | None]] = {}

    @classmethod
    def without_table(cls, rates: RateMapping) -> Self:
        """Price from `rates` alone."""
        pricing = cls(rates)
        pricing._table = Table()
        return pricing

    def with_free(self, models: Iterable[str]) -> Self:
        """A copy in which those of `models` that have no price are free, as on a local runtime."""
        return self.with_defaults({model: FREE for model in models if not self.price(model)})

    def with_defaults(self, rates: RateMapping) -> Self:
        """A copy in which `rates` come before the table's, and after those already configured."""
        pricing = copy.copy(self)
        pricing._configured = self._configured | {m: {**rates[m], **self._configured.get(m, {})} for m in rates}
        pricing._listed = {}
        return pricing

    def with_priced_as(self, models: Mapping[str, str]) -> Self:
        """A copy in which each of `models` has the rates, limits and capabilities of the model that it maps to."""
        if models.items() <= self._priced_as.items():
            return self
        pricing = copy.copy(self)
        pricing._priced_as = {**self._priced_as, **models}
        pricing._listed = {}
        return pricing

    def capabilities(self, model: str) -> frozenset[str]:
        """What the table says that the model can do. `long_context` means a window of 200,000 tokens or more."""
        listing = self._listing(model)
        return listing.capabilities | ({"long_context"} if (listing.context_window or 0) >= _LONG_CONTEXT else set())

    def near_names(self, model: str) -> list[str]:
        """Up to three priced models whose names are like this one, for a person to choose from."""
        from difflib import get_close_matches

        provider, model_id = names.split(model[:200])
        if provider == "openrouter":  # which the table hardly lists, so look among the maker's own
            provider, model_id = names.split(model_id)
        known = [*self._configured, *(self._table.models(provider) or self._table.models())]
        by_id: dict[str, str] = {}
        for name in sorted(known, key=lambda name: not name.startswith(_MAKERS)):
            by_id.setdefault(names.spelling(names.split(name)[1]), name)
        near = get_close_matches(names.spelling(model_id.rpartition("/")[2]), by_id, 10, 0.6)
        return [by_id[each] for each in near if by_id[each] != model and self.price(by_id[each])][:3]

    def configures(self, model: str) -> bool:
        """Whether any of the model's rates were given, rather than read from the table."""
        return model in self._configured

    def price(self, model: str) -> Price | None:
        """The model's rates and limits, or None if it is unpriced."""
        return self.lookup(model)[0]

    def lookup(self, model: str) -> tuple[Price | None, int | None]:
        """The model's price and its context window, either of which may be unknown."""
        try:
            return self._listed[model]
        except (KeyError, TypeError):
            if not isinstance(model, str):
                raise InvalidConfig("model", f"must be a string, not {describe(model)}") from None
        listing = self._listing(model)
        provider = listing.provider or (found[1] if (found := re.match(r"(\w+)[:/]", model)) else None)
        is_local = provider in LOCAL_PROVIDERS and not model.endswith("cloud")  # Ollama also hosts models
        is_free = is_local or (_is_openrouters(model) and model.endswith(":free"))
        configured = self._configured_rates(self._priced_as.get(model, model)) | self._configured_rates(model)
        rates = (listing.rates or (FREE if is_free else {})) | configured
        limits = listing.context_window, listing.max_output_tokens
        priced = "input" in rates and "output" in rates
        price = Price(model, rates, *limits, _is_openrouters(model) and not configured) if priced else None
        if len(self._listed) < _MAX_REMEMBERED:
            self._listed[model] = price, listing.context_window
        return price, listing.context_window

    def _listing(self, model: str) -> Listing:
        return self._table.find(self._priced_as.get(model, model))

    def _configured_rates(self, model: str) -> dict[str, int]:
        """Find the rates given for a model, under any spelling of its name."""
        if model in self._configured or not self._configured:
            return self._configured.get(model, {})
        provider, spelled = names.identity(model)
        same = provider or self._table.find(model).provider, spelled
        return next((rates for name, rates in self._configured.items() if names.identity(name) == same), {})

    def cost_microdollars(self, model: str, usage: object, *, service_tier: str | None = None) -> int:
        """The cost of one call, rounded up. Raises `UnpricedModel`, `UnpricedUsage` or `InvalidUsage`."""
        price, counts = self.lookup(model)[0], Usage.parse(usage)
        if price and service_tier is None and (cost := price.plain_cost(counts)) is not None:
            return cost  # most calls need no breakdown
        quote = self.quote(model, counts, service_tier=service_tier)
        if quote.status == QuoteStatus.UNPRICED:
            raise UnpricedModel(model, partial(self.near_names, model))
        return self.settle(quote)

    def quote(self, model: str, usage: object, *, service_tier: str | None = None, long_context: bool = True) -> Quote:
        """The cost with its breakdown, or why there is none. Only unreadable usage raises.

        Pass `long_context=False` for a total over several calls, which no long-context tier applies to.
        """
        counts = Usage.parse(usage)
        price = self.price(model)
        if price is None and _is_openrouters(model) and counts.reported_cost_microdollars:
            return reported_quote(model, counts.reported_cost_microdollars)
        if price is None:
            return Quote(model, QuoteStatus.UNPRICED)
        if service_tier is not None:
            counts = msgspec.structs.replace(
                counts, service_tier=convert(service_tier, str, "service_tier", InvalidUsage)
            )
        quote = price.quote(counts, long_context=long_context)
        for line in quote.breakdown:
            if line.kind in quote.stand_ins:
                emit(self._hooks, MissingCacheRate(model, line.kind, line.count))
        return quote

    @staticmethod
    def settle(quote: Quote) -> int:
        """A quote's cost, or the exception that says why it has none."""
        if quote.status == QuoteStatus.UNPRICED:
            raise UnpricedModel(quote.model)
        if quote.cost_microdollars is None:
            raise UnpricedUsage(quote.model, quote.missing)
        return quote.cost_microdollars


def _is_openrouters(model: str) -> bool:
    return model.startswith(("openrouter:", "openrouter/"))


def as_pricing(pricing: Pricing | RateMapping | None) -> Pricing:
    return pricing if isinstance(pricing, Pricing) else Pricing(pricing)


def _checked(model: str, rates: object) -> dict[str, int]:
    instance(model, str, "pricing", InvalidConfig)
    checked = {}
    for name, rate in mapping(rates, f"pricing.{model}", InvalidConfig).items():
        field = f"pricing.{model}.{name}"
        if not RATE_NAME.fullmatch(str(name)):
            raise InvalidConfig(field, f"unknown rate; {nearest(name, KINDS)}")
        if rate is not None:
            checked[name] = integer(rate, field, InvalidConfig)
    return checked
