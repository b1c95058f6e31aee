"""From a router's answer to the options of an agent's session."""

from collections.abc import Iterator
from typing import Any

import msgspec

from mimir.errors import InvalidConfig, InvalidResponse
from mimir.pricing.pricing import Pricing, RateMapping, as_pricing
from mimir.routing.guard import Caps, TurnGuard, for_grant
from mimir.routing.record import new_id
from mimir.routing.response import HoldsKey, RouteResponse
from mimir.validation import instance, known_keys


class _Options(HoldsKey, frozen=True):
    """Lets a record be spread into a call with `**`."""

    def keys(self) -> tuple[str, ...]:
        return self.__struct_fields__

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> Any:
        return msgspec.structs.asdict(self)[name]


class ModelConfig(_Options, frozen=True):
    """What an LLM client needs to call through the gateway. `**config` spreads it."""

    model: str
    api_key: str
    base_url: str
    metadata: dict[str, str | None]


class SessionOptions(_Options, frozen=True):
    """A model to call, a guard for the loop, and the ids that tie its telemetry to the decision."""

    model_config: ModelConfig
    turn_guard: TurnGuard
    telemetry_metadata: dict[str, str | None]


def opts(
    response: RouteResponse,
    base_url: str | None = None,
    request_id: str | None = None,
    guard: Caps | None = None,
    *,
    pricing: Pricing | RateMapping | None = None,
) -> SessionOptions:
    """Turn a router's answer into a session's options. It needs a placement, a grant and a `base_url`.

    `guard` holds caps to set beside the grant's budget. A `request_id` is made up if none is given. The
    guard counts at the rates in `pricing`, else at the router's, else at the table's.
    """
    if not isinstance(response, RouteResponse):
        raise InvalidResponse("response", "must be a RouteResponse: see RouteResponse.from_wire")
    placement, grant = response.placement, response.grant
    if placement is None:
        raise InvalidResponse("placement", f"is missing: no candidate ({', '.join(response.reasons)})")
    if grant is None:
        raise InvalidResponse("grant", "is missing")
    url = checked_url(base_url, "base_url (or the router's gateway_base_url)")
    if request_id is not None:
        instance(request_id, str, "request_id", InvalidConfig)
    prices = as_pricing(pricing)
    if placement.rates:
        prices = prices.with_defaults({placement.model: placement.rates})
    if placement.runtime == "local":
        prices = prices.with_free([placement.model])
    caps = known_keys(guard or {}, Caps.__annotations__, "guard", InvalidConfig)
    metadata = {
        "mimir_request_id": request_id or new_id("req_"),
        "decision_id": response.decision_id,
        "workflow_id": response.workflow_id,
        "step_id": response.step_id,
    }
    return SessionOptions(
        ModelConfig(placement.model, grant.key, url, metadata),
        for_grant(grant, placement.model, pricing=prices, **caps),
        dict(metadata),
    )


def checked_url(url: object, field: str) -> str:
    if isinstance(url, str):
        scheme, _, rest = url.partition("://")
        if scheme.lower() in ("http", "https") and rest.strip("/ "):
            return url
    raise InvalidConfig(field, "must be an http:// or https:// address")
