"""The routing file that MIMIR_CONFIG names: the library's settings, with the lanes and the gateway's own."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from mimir.contract.errors import Forbidden
from mimir.errors import InvalidConfig
from mimir.pricing.price import Price
from mimir.routing.catalog import Entry
from mimir.routing.config import read_config
from mimir.routing.descriptor import Capability, RuntimePreference
from mimir.routing.offers import LOCAL_PRICE
from mimir.routing.router import Router
from mimir.validation import Name, Positive, convert, known_keys, mapping

Section = TypeVar("Section", bound=Struct)
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Days = Annotated[int, Meta(ge=1, le=36_500)]


class Lane(Struct, frozen=True):
    """An upstream. `base_url` is as its provider's SDK takes it: OpenAI's with /v1, Anthropic's without."""

    base_url: Name
    format: Literal["openai", "anthropic", "gemini"]
    api_key_env: Name | None = None
    timeout_seconds: Seconds = 600  # of silence
    image_tokens: Positive | None = None
    output_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    extra_fields: frozenset[str] = frozenset()


class TaskClass(Struct, frozen=True, forbid_unknown_fields=True):
    """What the oracle asks of a model when a client gives this class as the model's name."""

    quality_bar: Annotated[float, Meta(ge=0, le=1)] | None = None
    capabilities: tuple[Capability, ...] = ()
    runtime_preference: RuntimePreference = "any"
    latency_tolerance_ms: Positive | None = None
    exclude: tuple[str, ...] = ()


class Options(Struct, frozen=True):
    """The [gateway] table."""

    grant_seconds: Seconds = 900
    call_seconds: Seconds = 3600
    default_output_tokens: Positive = 8192
    max_searches: Positive = 5
    capture: bool = False
    keep_captures_days: Days = 7
    keep_decisions_days: Days = 90
    budget_webhook_env: Name | None = None
    task_classes: dict[str, TaskClass] = {}


class Target(Struct, frozen=True):
    """Where a call goes, and at what rates."""

    entry: Entry
    lane: Lane
    price: Price


class RoutingConfig(Struct, frozen=True):
    router: Router
    lanes: dict[str, Lane]
    options: Options

    @classmethod
    def load(cls, path: str) -> Self:
        return cls.from_settings(read_config(Path(path).expanduser()))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        router = Router.from_config(settings)
        tables = mapping(settings.get("lanes", {}), "lanes", InvalidConfig)
        lanes = {name: _lane(table, f"lanes.{name}") for name, table in tables.items()}
        for entry in router.catalog:
            if entry.lane not in lanes:
                raise InvalidConfig(f"lanes.{entry.lane}", f"is missing, and the catalog entry {entry.id!r} needs it")
        return cls(router, lanes, _section(settings.get("gateway", {}), Options, "gateway"))

    def price(self, entry: Entry) -> Price | None:
        """The entry's price as the oracle sees it: a local entry with none is free."""
        return self.router.pricing.price(entry.model) or (LOCAL_PRICE if entry.runtime == "local" else None)

    def allows(self, model: str) -> bool:
        allowed = self.router.policy.allowed_models
        return allowed is None or model in allowed

    def target(self, entry_id: str, model: str) -> Target:
        """Where a grant's calls go. Raises `Forbidden` if the routing file has since dropped its model."""
        with suppress(KeyError):
            entry = self.router.catalog[entry_id]
            if entry.model == model and self.allows(model) and (price := self.price(entry)):
                return Target(entry, self.lanes[entry.lane], price)
        raise Forbidden(f"This server no longer offers {model} as the grant has it. Route again.")

    def provider_key(self, lane: str) -> str | None:
        variable = self.lanes[lane].api_key_env
        return variable and _secret(variable, f"lanes.{lane}.api_key_env")

    def budget_webhook(self) -> str | None:
        """The address that hears of budgets running out. It comes from the environment, since it is often a secret."""
        variable, field = self.options.budget_webhook_env, "gateway.budget_webhook_env"
        url = variable and _secret(variable, field)
        if url and not url.startswith(("http://", "https://")):
            raise InvalidConfig(field, "its variable must hold an http:// or https:// address")
        return url


def _secret(variable: str, field: str) -> str:
    secret = os.environ.get(variable, "").strip()
    # The name is shown only if it looks like one: people paste the key itself here.
    shown = variable if variable.isupper() and variable.isidentifier() else "the variable that it names"
    if not secret:
        raise InvalidConfig(field, f"{shown} is not set in the server's environment")
    if not (secret.isascii() and secret.isprintable()):
        raise InvalidConfig(field, f"{shown} holds characters that no key has")
    return secret


def _section(table: object, kind: type[Section], where: str) -> Section:
    return convert(known_keys(table, kind.__struct_fields__, where, InvalidConfig), kind, where, InvalidConfig)


def _lane(table: object, where: str) -> Lane:
    lane = _section(table, Lane, where)
    try:
        url = urlsplit(lane.base_url)
        is_plain = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        is_plain = False
    if not is_plain or "?" in lane.base_url or "#" in lane.base_url:
        raise InvalidConfig(f"{where}.base_url", "must be an http:// or https:// address with no password or query")
    if lane.format == "anthropic" and url.path.rstrip("/").endswith("/v1"):
        raise InvalidConfig(f"{where}.base_url", "must not end in /v1, which is added to it as Anthropic's SDK does")
    return msgspec.structs.replace(lane, base_url=lane.base_url.rstrip("/"))
