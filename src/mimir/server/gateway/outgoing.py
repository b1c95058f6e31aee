"""A request as one target is to get it: the most that it can cost there, its bytes, and the usage to charge."""

from urllib.parse import quote

from msgspec.structs import replace

from mimir import redact
from mimir.pricing import Usage
from mimir.pricing.usage import STANDARD_TIERS
from mimir.server.gateway.fields import refuse
from mimir.server.gateway.formats.base import Destination
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.request import ModelRequest
from mimir.server.gateway.rules import Deny, Scope, unbounded
from mimir.server.gateway.tokens import SEARCH_RESULT_TOKENS
from mimir.spend.calls import Demand
from mimir.spend.config import Target

_AUDIO_RATES = ("input_audio", "cache_read_audio")
_MEDIA_OUTPUT_RATES = ("output_audio", "output_image")  # such requests are refused
_CACHE_LIFETIMES = {"cache_write_1h": "1h", "cache_write_12h": "12h"}


class Outgoing:
    """Raises a `ServiceError` for a request that this target may not be sent."""

    def __init__(self, request: ModelRequest, target: Target) -> None:
        self.request = request
        self.target = target
        provider, model_id = redact.split_provider(target.entry.model)
        self._destination = Destination(provider or "", model_id, target.lane)
        self.path = request.endpoint.upstream_path.replace("{model}", quote(model_id, safe=""))
        self.is_paid = not target.price.free and not request.endpoint.counts_tokens
        self._window = target.entry.context_window or target.price.context_window
        self._image_tokens = request.inspection.images * (target.lane.image_tokens or request.format.image_tokens)
        self._raise_objections()

    def demand(self, default_output_tokens: int) -> Demand:
        """Return the bounds on the call's cost, which the ledger reserves."""
        request, price, inspection = self.request, self.target.price, self.request.inspection
        prompt_tokens = request.most_text_tokens + self._image_tokens
        output_tokens = inspection.output_tokens
        if output_tokens is None:
            output_tokens = price.max_output_tokens or default_output_tokens
            if window := self._window:  # servers refuse a limit that does not fit in the window beside the input
                output_tokens = min(output_tokens, max(window - prompt_tokens, min(default_output_tokens, window // 4)))
        if inspection.may_fill_window:
            prompt_tokens = max(prompt_tokens, self._window or 0)
        demand = Demand(
            price=price,
            input_tokens=prompt_tokens + self._search_tokens(inspection.searches),
            output_tokens=output_tokens,
            least_output_tokens=inspection.least_output_tokens,
            choices=inspection.choices,
            searches=self._billed_searches(inspection.searches),
            service_tier=inspection.service_tier,
            without=self._rates_ruled_out(),
        )
        if inspection.search_limit_field and inspection.searches > 1:  # Codex offers search in every call
            leaner = replace(demand, input_tokens=prompt_tokens + self._search_tokens(1), searches=1)
            return replace(demand, leaner=leaner)
        return demand

    def encode(self, output_tokens: int, searches: int) -> tuple[bytes, bool]:
        """Return the bytes to send, and whether their output limit is other than the caller's."""
        format, inspection, body = self.request.format, self.request.inspection, dict(self.request.body)
        format.prepare(body, inspection, self._destination)
        if inspection.search_limit_field:
            body[inspection.search_limit_field] = searches
        has_limit = self.is_paid or inspection.output_tokens is not None or format.needs_limit
        if has_limit:
            format.limit(body, output_tokens, self._destination)
        return self.request.encode(body), has_limit and output_tokens != inspection.output_tokens

    def encode_count(self) -> bytes:
        body = dict(self.request.body)
        self.request.format.prepare_count(body, self._destination)
        return self.request.encode(body)

    def exact_usage(self, progress: Progress) -> Usage | None:
        """Return the provider's own last counts, if the reply bears them out."""
        usage = progress.exact_usage
        return usage and self._as_served(usage, progress)

    def estimated_usage(self, progress: Progress, output_limit: int) -> Usage:
        """Return the input as reported, or else as estimated, with an estimate of the output."""
        usage, request = progress.reported, self.request
        if not (usage and usage.prompt_tokens and usage.input_tokens is not None):
            estimate = request.estimated_text_tokens + self._image_tokens
            if window := self._window:  # no prompt that the model took is larger
                estimate = window if request.inspection.may_fill_window else min(estimate, window)
            usage = Usage(estimate, 0)
        searched = 0 if usage.web_search_requests else self._search_tokens(progress.searches)
        output = min(progress.estimated_output(), max(output_limit, usage.output_tokens or 0))
        input_tokens = (usage.input_tokens or 0) + searched
        usage = replace(usage, input_tokens=input_tokens, output_tokens=output, reported_cost_microdollars=None)
        return self._as_served(usage, progress)

    def _as_served(self, usage: Usage, progress: Progress) -> Usage:
        """Add the searches. Where the provider does not say how it served the call, bill a dearer way asked for."""
        inspection, price = self.request.inspection, self.target.price
        if not usage.web_search_requests and (searches := self._billed_searches(progress.searches)):
            usage = replace(usage, web_search_requests=searches)
        if inspection.is_fast and usage.speed is None:
            usage = replace(usage, speed="fast")
        if inspection.is_in_us and usage.inference_geo is None:
            usage = replace(usage, inference_geo="us")
        if usage.service_tier is None and inspection.service_tier not in STANDARD_TIERS:
            asked = replace(usage, service_tier=inspection.service_tier)
            usage = max(asked, usage, key=price.high_estimate)
        return usage

    def _billed_searches(self, searches: int) -> int:
        return self.request.format.billed_searches(searches, self.request.inspection, self._destination)

    def _search_tokens(self, searches: int) -> int:
        """Return the input that searches add: after each, the model reads the prompt and all results so far again."""
        if not self.request.inspection.rereads_after_search:
            return 0
        return searches * self.request.estimated_text_tokens + SEARCH_RESULT_TOKENS * searches * (searches + 1) // 2

    def _rates_ruled_out(self) -> list[str]:
        """Return the dearer rates that cannot apply. A name that turns up in the text only raises the bound."""
        request, inspection, rates = self.request, self.request.inspection, self.target.price.rates
        ruled_out = [*_MEDIA_OUTPUT_RATES, *(() if inspection.has_audio else _AUDIO_RATES)]
        ruled_out += [rate for rate, word in _CACHE_LIFETIMES.items() if not (rate in rates and request.mentions(word))]
        if not (inspection.writes_cache or request.mentions("cache_control")):
            ruled_out.append("cache_write")
        return ruled_out if inspection.is_fast else [*ruled_out, "fast_percent"]

    def _raise_objections(self) -> None:
        inspection, is_local = self.request.inspection, self.target.entry.runtime == "local"
        objections = inspection.objections + (self._missing_rates() if inspection.is_strict else [])
        # OpenRouter bills the account for other models and for its tools, even in a call to a free model.
        has_fees = self._destination.provider == "openrouter" and not self.request.endpoint.counts_tokens
        if has_fees and not self.is_paid and (inspection.searches or inspection.may_fill_window):
            refuse("model", "is free, but OpenRouter charges for web search and for reading files. Use a paid model.")
        if not objections:
            return
        applies = {
            Scope.PAID: self.is_paid or has_fees,
            Scope.UNKNOWN_WINDOW: self.is_paid and not self._window,
            Scope.LOCAL: is_local,
            Scope.REMOTE: not is_local,
            Scope.OPENAI: self._destination.provider == "openai",
        }
        for field, problem, scope, _ in objections:
            if applies[scope] and field not in self.target.lane.extra_fields:
                refuse(field, problem)

    def _missing_rates(self) -> list[Deny]:
        """Return what the call asks for that has no rate. A Mimir key's call passes, and is charged as unpriced."""
        inspection, price = self.request.inspection, self.target.price
        is_missing = {
            "speed": inspection.is_fast and "fast_percent" not in price.rates,
            "inference_geo": inspection.is_in_us and "us_percent" not in price.rates,
            "service_tier": not price.has_tier(inspection.service_tier),
        }
        return [unbounded(field, "this model has no rates for it") for field in is_missing if is_missing[field]]
