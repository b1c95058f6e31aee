"""Catalog, pricing, policy and health in one object."""

import os
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self, Unpack

import msgspec

from mimir.errors import InvalidConfig, InvalidDescriptor, UnpricedModel
from mimir.pricing.pricing import Pricing, RateMapping
from mimir.routing import guard, sessions
from mimir.routing.catalog import Catalog, Entry, Policy, Resolver
from mimir.routing.descriptor import Descriptor
from mimir.routing.guard import Caps, TurnGuard
from mimir.routing.health import Health
from mimir.routing.oracle import Decision, Outcome, decide
from mimir.routing.response import Grant, RouteResponse
from mimir.routing.snapshot import Snapshot
from mimir.signals import Completion, Hook, as_hooks, emit
from mimir.validation import instance, integer, known_keys, mapping

SETTINGS = ("catalog", "pricing", "pricing_db_path", "policy", "health_threshold", "gateway_base_url")


class Router:
    """Decides against live lane health. Thread-safe, and independent of any other router.

    `pricing` prices calls as the router's guards do: a model that only runs locally is free unless priced.
    """

    def __init__(
        self,
        catalog: Catalog | Iterable[Entry | Mapping[str, Any]] = (),
        pricing: Pricing | RateMapping | None = None,
        *,
        pricing_db_path: str | os.PathLike[str] | None = None,
        policy: Policy | Mapping[str, Any] | None = None,
        health_threshold: int = 3,
        gateway_base_url: str | None = None,
        resolver: Resolver | None = None,
        health: Health | None = None,
        hooks: Iterable[Hook] = (),
    ) -> None:
        self.hooks = as_hooks(hooks)
        if isinstance(catalog, Catalog) and resolver is not None:
            raise InvalidConfig("resolver", "cannot change a Catalog that is already built")
        self.catalog = catalog if isinstance(catalog, Catalog) else Catalog(catalog, resolver)
        if not isinstance(pricing, Pricing):
            pricing = Pricing(pricing, pricing_db_path, hooks=self.hooks)
        elif pricing_db_path is not None:
            raise InvalidConfig("pricing_db_path", "cannot change a Pricing that is already built")
        _refuse_misnamed_rates(self.catalog, pricing)
        pricing = pricing.with_priced_as(self.catalog.priced_as)
        for position, entry in enumerate(self.catalog):
            if entry.priced_as and not pricing.price(entry.model):
                unpriced = UnpricedModel(entry.priced_as, partial(pricing.near_names, entry.priced_as))
                raise InvalidConfig(f"catalog[{position}].priced_as", str(unpriced))
        managed = {entry.model for entry in self.catalog if entry.runtime != "local"}
        self.pricing = pricing.with_free(entry.model for entry in self.catalog if entry.model not in managed)
        self.policy = policy if isinstance(policy, Policy) else Policy.parse({} if policy is None else policy)
        self.health = Health(health_threshold) if health is None else instance(health, Health, "health", InvalidConfig)
        if gateway_base_url is not None:
            sessions.checked_url(gateway_base_url, "gateway_base_url")
        self.gateway_base_url = gateway_base_url

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **arguments: Any) -> Self:
        """Read a TOML or JSON file as `from_config` reads a mapping."""
        from mimir.routing.config import read_config

        return cls.from_config(read_config(path), **arguments)

    @classmethod
    def from_config(
        cls, settings: Mapping[str, Any], *, host_keys: Collection[str] = ("lanes", "gateway"), **arguments: Any
    ) -> Self:
        """Build from settings, which `arguments` add to or override.

        An unknown key is refused unless it is in `host_keys`: those belong to the embedder.
        """
        mapping(settings, "settings", InvalidConfig)
        given = known_keys(settings, [*SETTINGS, *host_keys], "", InvalidConfig)
        return cls(**{name: value for name, value in given.items() if name in SETTINGS} | arguments)

    def snapshot(self, parent_remaining: int | None = None) -> Snapshot:
        """The router's prices and lane health, now."""
        if parent_remaining is not None:
            integer(parent_remaining, "parent_remaining", InvalidConfig, None)
        return Snapshot(self.pricing, self.health.states(), parent_remaining, datetime.now(UTC))

    def decide(
        self,
        descriptor: Descriptor | Mapping[str, Any] | None = None,
        /,
        *,
        parent_remaining: int | None = None,
        **fields: Any,
    ) -> Outcome:
        """Place a workload, given as a descriptor or as its fields.

        A placement on a recovering lane is that lane's one probe. For a dry run, call the pure `decide` with
        `router.snapshot()`.
        """
        if descriptor is None:
            descriptor = Descriptor.parse(fields)
        elif fields or not isinstance(descriptor, Descriptor):
            base = msgspec.structs.asdict(descriptor) if isinstance(descriptor, Descriptor) else descriptor
            descriptor = Descriptor.parse({**mapping(base, "descriptor", InvalidDescriptor), **fields})
        while True:
            outcome = decide(descriptor, self.catalog, self.policy, self.snapshot(parent_remaining))
            # A lost claim means that another thread took the probe, so the next snapshot avoids the lane.
            if not isinstance(outcome, Decision) or self.health.claim(outcome.entry.lane):
                return outcome

    def complete(
        self,
        entry: Entry,
        error: BaseException | None = None,
        *,
        status: int | None = None,
        retry_after: float | str | None = None,
    ) -> None:
        """Report how a call on `entry` ended, to lane health and to the hooks."""
        instance(entry, Entry, "entry", InvalidConfig)
        completion = Completion(entry.lane, entry.model, error, status, retry_after)
        self.health.on_completion(completion)
        emit(self.hooks, completion)

    def guard(self, grant: Grant | None = None, model: str | None = None, **caps: Unpack[Caps]) -> TurnGuard:
        """`guard.caps`, or `guard.for_grant` if there is a grant, at the router's prices."""
        if grant is None:
            known_keys(caps, Caps.__annotations__, "guard", InvalidConfig)
            return guard.caps(model=model, pricing=self.pricing, **caps)
        if model is None:
            raise InvalidConfig("model", "is needed to hold a grant's budget")
        return guard.for_grant(grant, model, pricing=self.pricing, **caps)

    def session_opts(
        self,
        response: RouteResponse,
        base_url: str | None = None,
        request_id: str | None = None,
        guard: Caps | None = None,
    ) -> sessions.SessionOptions:
        """`sessions.opts` at the router's prices, with its `gateway_base_url` as the default address."""
        url = base_url or self.gateway_base_url
        return sessions.opts(response, url, request_id, guard, pricing=self.pricing)


def _refuse_misnamed_rates(catalog: Catalog, pricing: Pricing) -> None:
    """Refuse rates under another name than the catalog's for a model, which could be passed over for list price."""
    models = {entry.model for entry in catalog} | set(catalog.priced_as.values())
    for entry in catalog:
        for name in (entry.model.replace(":", "/", 1), entry.model.partition(":")[2], entry.id):
            if name not in models and pricing.configures(name) and not pricing.configures(entry.model):
                raise InvalidConfig(f"pricing.{name}", f"is no model of the catalog; did you mean {entry.model!r}?")
