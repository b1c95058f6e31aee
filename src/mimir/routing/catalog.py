"""The models on offer, and which of them are allowed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import msgspec

from mimir.errors import InvalidConfig
from mimir.pricing.pricing import Pricing
from mimir.routing.candidate import Candidate, Verdict
from mimir.routing.descriptor import CAPABILITIES, Capability
from mimir.routing.offers import Offers
from mimir.validation import Count, Name, Positive, convert, describe, known_keys, one_of

Resolver = Callable[[str], object]


class _AsListed(frozenset[Capability]):
    """No capabilities were given, which differs from an empty list of them."""


_AS_LISTED = _AsListed()


class Entry(msgspec.Struct, frozen=True):
    """One way to run a model. `lane` is what fails together; a lower `priority` wins a tie.

    `quality` maps a task class, or `default`, to a score from 0 to 1. `model_spec` is the host's own handle.
    Capabilities that are left out come from the price table. `priced_as` names the listed model that this one costs
    the same as, and `aliases` are further names by which the gateway's clients may ask for it.
    """

    id: Name
    model: Name
    lane: Name
    runtime: Literal["managed", "local"]
    capabilities: frozenset[Capability] = _AS_LISTED
    p50_latency_ms: Count | None = None
    priority: int = 100
    context_window: Positive | None = None
    quality: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]] = {}
    model_spec: Any = None
    priced_as: Name | None = None
    aliases: tuple[Name, ...] = ()

    def __hash__(self) -> int:
        return hash(self.id)

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return iter(self.to_wire().items())

    def __repr__(self) -> str:
        return f"Entry({', '.join(f'{name}={value!r}' for name, value in self.to_wire().items())})"

    def to_wire(self) -> dict[str, Any]:
        """The JSON values that `Catalog.from_config` reads back, without `model_spec`, which may hold keys."""
        wire = msgspec.structs.asdict(self)
        del wire["model_spec"], wire["priced_as"], wire["aliases"]
        capabilities = None if isinstance(self.capabilities, _AsListed) else sorted(self.capabilities)
        optional = {"priced_as": self.priced_as, "aliases": list(self.aliases)}
        wire |= {name: value for name, value in optional.items() if value}
        return wire | {"capabilities": capabilities, "quality": dict(self.quality)}

    def as_listed(self, pricing: Pricing) -> "Entry":
        """The entry with the table's capabilities, if it was given none."""
        if not isinstance(self.capabilities, _AsListed):
            return self
        return msgspec.structs.replace(self, capabilities=pricing.capabilities(self.priced_as or self.model))


class Catalog:
    """Entries with unique ids, in order. Iterate over it, or index it by id."""

    def __init__(self, entries: Iterable[Entry | Mapping[str, Any]] = (), resolver: Resolver | None = None) -> None:
        if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
            raise InvalidConfig("catalog", f"must be a list of entries, not {describe(entries)}")
        if resolver is not None and not callable(resolver):
            raise InvalidConfig("resolver", f"must be a function, not {describe(resolver)}")
        self._by_id: dict[str, Entry] = {}
        for position, given in enumerate(entries):
            entry = _entry(given, f"catalog[{position}]", resolver)
            if self._by_id.setdefault(entry.id, entry) is not entry:
                raise InvalidConfig(f"catalog[{position}].id", f"{entry.id!r} is used twice")
        self.entries = tuple(self._by_id.values())
        self.priced_as = {entry.model: entry.priced_as for entry in self.entries if entry.priced_as}
        for position, entry in enumerate(self.entries):
            if entry.priced_as not in (None, other := self.priced_as.get(entry.model)):
                raise InvalidConfig(f"catalog[{position}].priced_as", f"another entry prices this model as {other!r}")
        self._offers: tuple[Pricing, Offers] | None = None
        self.all_ranked = tuple(Candidate(entry.id, Verdict.RANKED) for entry in self.entries)

    @classmethod
    def from_config(cls, entries: Iterable[Entry | Mapping[str, Any]], resolver: Resolver | None = None) -> Self:
        """Check a list of mappings. `resolver` turns a model into its `model_spec`, or None if unknown."""
        return cls(entries, resolver)

    def offers(self, pricing: Pricing) -> Offers:
        # Neither entries nor prices change, so they are joined once.
        joined = self._offers
        if joined is None or joined[0] is not pricing:
            joined = self._offers = pricing, Offers(self.entries, pricing.with_priced_as(self.priced_as))
        return joined[1]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, entry: object) -> bool:
        return entry in self._by_id or entry in self.entries

    def __getitem__(self, entry_id: str) -> Entry:
        return self._by_id[entry_id]

    def __repr__(self) -> str:
        return f"Catalog({list(self._by_id)})"


class Policy(msgspec.Struct, frozen=True):
    """Which models may be used: `allowed_models` lists models, not entry ids. None allows all, and [] none."""

    allowed_models: Collection[str] | None = None

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """Read a mapping, refusing unknown keys."""
        return cls(**known_keys(fields, cls.__struct_fields__, "policy", InvalidConfig))

    def to_wire(self) -> dict[str, Any]:
        """The JSON values that `parse` reads back."""
        return {"allowed_models": None if self.allowed_models is None else sorted(self.allowed_models)}

    def __post_init__(self) -> None:
        if self.allowed_models is not None:
            models = convert(self.allowed_models, frozenset[str], "policy.allowed_models", InvalidConfig)
            msgspec.structs.force_setattr(self, "allowed_models", models)


def _entry(given: Entry | Mapping[str, Any], where: str, resolver: Resolver | None) -> Entry:
    fields = msgspec.structs.asdict(given) if isinstance(given, Entry) else given
    fields = known_keys(fields, Entry.__struct_fields__, where, InvalidConfig)
    if isinstance(fields.get("capabilities"), _AsListed):
        del fields["capabilities"]
    one_of(fields.get("runtime", "managed"), ("managed", "local"), f"{where}.runtime", InvalidConfig)
    for capability in fields["capabilities"] if isinstance(fields.get("capabilities"), list) else ():
        one_of(capability, CAPABILITIES, f"{where}.capabilities", InvalidConfig)
    entry = convert(fields, Entry, where, InvalidConfig)
    if not all(entry.model.partition(":")):
        raise InvalidConfig(f"{where}.model", f"{entry.model!r} is not provider:model_id")
    if entry.model_spec is not None:
        return entry
    unknown = InvalidConfig(f"{where}.model", f"the resolver does not know {entry.model!r}")
    try:
        spec = resolver(entry.model) if resolver else entry.model
    except Exception as error:
        raise unknown from error
    if spec is None:
        raise unknown
    return msgspec.structs.replace(entry, model_spec=spec)
