"""When to stop an agent's loop."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Protocol, TypedDict, Unpack

import msgspec

from mimir import redact
from mimir.errors import InvalidConfig, InvalidUsage, MimirError, UnpricedModel
from mimir.pricing.pricing import Pricing, RateMapping, as_pricing
from mimir.pricing.stream import StreamUsage
from mimir.pricing.usage import Usage, fields_of
from mimir.routing.response import Grant
from mimir.validation import convert, integer, known_keys

_DATE_SUFFIX = re.compile(r"[-@][0-9]{4}-?[0-9]{2}-?[0-9]{2}$")


class HaltReason(StrEnum):
    """Why a guard halted. They are checked in this order."""

    INVALID_USAGE = "invalid_usage"
    MAX_TURNS = "max_turns"
    MAX_TOTAL_TOKENS = "max_total_tokens"
    BUDGET_EXCEEDED = "budget_exceeded"
    GRANT_EXPIRED = "grant_expired"


class Halt(msgspec.Struct, frozen=True):
    """Stop the loop. `detail` holds the figures that say why."""

    reason: HaltReason
    detail: dict[str, Any]


class TurnGuard(Protocol):
    """Says after each turn whether to halt, given one total or a list of calls. None means go on; it never raises."""

    def __call__(self, *, turns: int, usage: object = None) -> Halt | None: ...


class Caps(TypedDict, total=False):
    """Limits to set beside a grant's own."""

    max_turns: int | None
    max_total_tokens: int | None
    max_cost_microdollars: int | None


def caps(
    max_turns: int | None = None,
    max_total_tokens: int | None = None,
    max_cost_microdollars: int | None = None,
    model: str | None = None,
    pricing: Pricing | RateMapping | None = None,
) -> TurnGuard:
    """A guard that halts on reaching any of these limits. A cost cap needs a `model` that has a price."""
    limits = {
        "max_turns": max_turns,
        "max_total_tokens": max_total_tokens,
        "max_cost_microdollars": max_cost_microdollars,
    }
    return _Guard(_checked(limits), model, as_pricing(pricing))


def for_grant(
    grant: Grant,
    model: str,
    *,
    pricing: Pricing | RateMapping | None = None,
    clock: Callable[[], datetime] = datetime.now,
    **caps: Unpack[Caps],
) -> TurnGuard:
    """A guard that also halts when the grant's budget is spent or the grant expires."""
    fields = msgspec.structs.asdict(grant) if isinstance(grant, Grant) else grant
    checked = convert(fields, Grant, "grant", InvalidConfig)
    limits = _checked(caps)
    budget = checked.budget_microdollars
    limits["max_cost_microdollars"] = min(budget, limits.get("max_cost_microdollars", budget))
    return _Guard(limits, model, as_pricing(pricing), checked.expires_at, clock)


def _checked(limits: object) -> dict[str, int]:
    given = known_keys(limits, Caps.__annotations__, "guard", InvalidConfig)
    return {name: integer(limit, name, InvalidConfig) for name, limit in given.items()}


class _Guard:
    def __init__(
        self,
        limits: dict[str, int],
        model: str | None,
        pricing: Pricing,
        expires_at: datetime | None = None,
        clock: Callable[[], datetime] = datetime.now,
    ) -> None:
        self._max_turns = limits.get("max_turns")
        self._max_tokens = limits.get("max_total_tokens")
        self._budget = limits.get("max_cost_microdollars")
        self._model, self._pricing = model or "", pricing
        self._expires_at, self._clock = expires_at, clock
        self._free = False
        if self._budget is not None:
            if model is None:
                raise InvalidConfig("model", "is needed to hold a cost cap")
            if (price := pricing.price(model)) is None:
                raise UnpricedModel(model)
            self._free = price.free

    def __call__(self, *, turns: object = None, usage: object = None) -> Halt | None:
        try:
            turns = integer(turns, "turns", InvalidUsage)
            tokens, cost = self._measure(turns, usage)
        except Exception as error:  # what cannot be measured must stop the loop, not crash it
            problem = str(error) if isinstance(error, MimirError) else type(error).__name__
            return Halt(HaltReason.INVALID_USAGE, {"error": redact.text(problem)})
        if self._max_turns is not None and turns >= self._max_turns:
            return Halt(HaltReason.MAX_TURNS, {"turns": turns, "max": self._max_turns})
        if self._max_tokens is not None and tokens >= self._max_tokens:
            return Halt(HaltReason.MAX_TOTAL_TOKENS, {"total_tokens": tokens, "max": self._max_tokens})
        # A free model may run on a budget of nothing, just as the oracle may place it there.
        if self._budget is not None and cost >= self._budget and (cost or not self._free):
            detail = {"cost_microdollars": cost, "budget_microdollars": self._budget}
            return Halt(HaltReason.BUDGET_EXCEEDED, detail)
        if self._expires_at is not None and self._clock().astimezone(UTC) >= self._expires_at:
            return Halt(HaltReason.GRANT_EXPIRED, {"expires_at": msgspec.to_builtins(self._expires_at)})
        return None

    def _measure(self, turns: int, usage: object) -> tuple[int, int]:
        nothing_to_count = turns == 0 or (self._max_tokens is None and self._budget is None)
        if nothing_to_count and (usage is None or usage == {}):
            return 0, 0
        per_call = isinstance(usage, list) or type(usage) is tuple
        tokens = cost = 0
        for model, counts in self._calls(usage if per_call else [usage]):
            tokens += counts.total_tokens
            if self._budget is not None:
                cost += self._pricing.settle(self._pricing.quote(model, counts, long_context=per_call))
        return tokens, cost

    def _calls(self, calls: Any) -> Iterator[tuple[str, Usage]]:
        """Read calls, each given as its counts or as a response that holds them. Either may name its model."""
        for call in calls:
            fields = fields_of(call)
            response = StreamUsage()
            held = fields.get("usage_metadata") or fields.get("usageMetadata")  # Gemini
            counts = response.usage if response.feed(fields) else Usage.parse(held or fields)
            if counts is None or counts.input_tokens is None or counts.output_tokens is None:
                raise InvalidUsage("usage", "a token count is null")
            yield (
                self._full_name(fields.get("model") or fields.get("model_version") or fields.get("modelVersion")),
                counts,
            )

    def _full_name(self, named: str | None) -> str:
        """Resolve the model that a response names, which lacks its provider and is often a dated snapshot."""
        provider, _, model_id = self._model.partition(":")
        if not named or named == model_id:
            return self._model
        if ":" in named:
            return named
        qualified, pricing = f"{provider}:{named}", self._pricing
        price = pricing.price(qualified)
        if pricing.configures(qualified):
            return qualified
        if _DATE_SUFFIX.sub("", named) == model_id and (price is None or pricing.configures(self._model)):
            return self._model
        # A local provider makes any name free, even that of a paid model.
        return named if price is None or (price.free and pricing.price(named)) else qualified
