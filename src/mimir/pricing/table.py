"""Read a price table in LiteLLM's format, whole or trimmed."""

import json
import math
import os
import re
from functools import cache
from typing import Any, SupportsIndex

import msgspec

from mimir.errors import PriceTableError
from mimir.pricing import names
from mimir.pricing.rates import MILLION

# pathlib would add a tenth to the time that a fresh process takes to price a call.
BUNDLED = os.path.join(os.path.dirname(__file__), "prices.json")  # noqa: PTH118, PTH120
SOURCE_KEY = "_source"

_KINDS = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cache_read",
    "input_cost_per_token_cache_hit": "cache_read",
    "cache_read_input_audio_token_cost": "cache_read_audio",
    "cache_creation_input_token_cost": "cache_write",
    "cache_creation_input_token_cost_above_1hr": "cache_write_1h",
    "cache_creation_input_token_cost_above_12hr": "cache_write_12h",
    "output_cost_per_reasoning_token": "reasoning",
    "input_cost_per_audio_token": "input_audio",
    "output_cost_per_audio_token": "output_audio",
    "output_cost_per_image_token": "output_image",
}
RATE_FIELD = re.compile(
    rf"({'|'.join(_KINDS)})(?:(_above_[0-9]+k)_tokens)?(?:(_batch)es|(_flex|_priority|_ultrafast|_balanced))?"
)
_PROVIDER_FAMILIES = {"bedrock_converse": "bedrock", "cohere_chat": "cohere", "azure_text": "azure"}
_MAX_ALIAS_HOPS = 8
CAPABILITY_FIELDS = {
    "supports_function_calling": "tools",
    "supports_vision": "vision",
    "supports_response_schema": "json_schema",
    "supports_reasoning": "reasoning",
}
_SEARCH_FEES = {"anthropic": 10_000, "openai": 10_000}  # their list price for any model, which some rows leave out
# OpenRouter passes on the list prices of closed models. Open ones have many hosts, each with its own price.
_RESOLD = re.compile(r"anthropic/.*|openai/(?!gpt-oss).*|google/gemini.*|x-ai/.*")

Row = dict[str, Any]


class Listing(msgspec.Struct, frozen=True):
    """What the table says of a model."""

    rates: dict[str, int] = {}
    context_window: int | None = None
    max_output_tokens: int | None = None
    provider: str | None = None
    capabilities: frozenset[str] = frozenset()


class Table:
    """A price table. Rows stay undecoded until asked for, so opening thousands takes a few milliseconds."""

    def __init__(self, content: bytes = b"{}", name: str = "") -> None:
        self._name = name
        self._aliases: dict[str, str] | None = None
        self._models: dict[str, Row] | None = None
        self._spellings: dict[str, list[str]] | None = None
        try:
            self._rows = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise PriceTableError(f"{name} is not a price table: {error}") from None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Pickle the bundled table by name, so that it is not copied into every decision."""
        return (bundled, ()) if self._name == BUNDLED else super().__reduce_ex__(protocol)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Table":
        try:
            with open(path, "rb") as file:  # noqa: PTH123
                content = file.read()
        except OSError as error:
            raise PriceTableError(f"cannot read the price table {path}: {error.strerror}") from None
        return cls.decode(content, os.fspath(path))

    @classmethod
    def decode(cls, content: bytes, name: str) -> "Table":
        return cls(content.decode(json.detect_encoding(content), "replace").encode(), name)

    def rows(self) -> dict[str, Row]:
        return {key: row for key in self._rows if (row := self.row(key))}

    def row(self, key: str) -> Row:
        row = msgspec.json.decode(self._rows[key]) if key in self._rows else None
        return row if isinstance(row, dict) else {}

    def find(self, model: str) -> Listing:
        """Look up a model as it is written, and then by its other spellings if they lead to one price."""
        provider, colon, model_id = model.partition(":")
        row = self._resolve(f"{provider}/{model_id}" if colon else model)
        if colon and not row:
            row = self._resolve(model_id)
            if provider not in (_provider(row), row.get("litellm_provider")):
                row = self._resolve(model)  # Bedrock's keys hold a colon themselves
        return self._listing(row, model) if row else self._find_respelled(*names.split(model))

    def models(self, provider: str | None = None) -> dict[str, Row]:
        """The rows, of one provider if it is given, by `provider:model_id`."""
        if self._models is None:
            rows = ((key, row, _provider(row)) for key, row in self.rows().items())
            self._models = {f"{of}:{key.removeprefix(f'{of}/')}": row for key, row, of in rows if of}
        return {model: row for model, row in self._models.items() if not provider or model.startswith(f"{provider}:")}

    def _find_respelled(self, provider: str | None, model_id: str) -> Listing:
        if self._spellings is None:
            spellings: dict[str, list[str]] = {}
            for key in self._rows:
                spellings.setdefault(names.spelling(key), []).append(key)
            self._spellings = spellings
        spelled = names.spelling(model_id)
        rows = [self._resolve(key) for key in self._spellings.get(f"{provider}/{spelled}", ())]
        if not rows:
            bare = map(self._resolve, self._spellings.get(spelled, ()))
            rows = [row for row in bare if provider in (None, _provider(row))]
        if not rows and provider == "openrouter" and _RESOLD.fullmatch(spelled):
            return msgspec.structs.replace(self._find_respelled(*names.split(model_id)), provider=provider)
        found = [self._listing(row, model_id) for row in rows]
        return found[0] if found and all(each.rates == found[0].rates for each in found) else Listing()

    def _listing(self, row: Row, model: str) -> Listing:
        try:
            window, output = _limit(row.get("max_input_tokens")), _limit(row.get("max_output_tokens"))
            capabilities = frozenset(name for field, name in CAPABILITY_FIELDS.items() if row.get(field) is True)
            return Listing(_rates(row), window, output, _provider(row), capabilities)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise PriceTableError(f"{self._name}: the row for {model} is malformed ({error})") from None

    def _resolve(self, key: str) -> Row:
        row = self.row(key) or self._listing_alias(key)
        for _ in range(_MAX_ALIAS_HOPS):
            if not isinstance(row.get("alias_of"), str):
                return row
            row = self.row(row["alias_of"])
        return {}

    def _listing_alias(self, key: str) -> Row:
        """Find a row by one of the other names that older tables list in it."""
        if self._aliases is None:
            keys = [name for name, raw in self._rows.items() if b'"aliases"' in bytes(raw)]
            listed = ((name, self.row(name).get("aliases")) for name in keys)
            self._aliases = {str(a): name for name, others in listed if isinstance(others, list) for a in others}
        return self.row(self._aliases.get(key, ""))


@cache
def bundled() -> Table:
    return Table.open(BUNDLED)


def _provider(row: Row) -> str | None:
    name = row.get("litellm_provider")
    if not isinstance(name, str):
        return None
    name = name.removeprefix("text-completion-")
    return "vertex_ai" if name.startswith("vertex_ai") else _PROVIDER_FAMILIES.get(name, name)


def _limit(tokens: object) -> int | None:
    return int(tokens) if isinstance(tokens, int | float) and tokens > 0 else None


def _whole(amount: Any, scale: int) -> int:
    """Scale to an integer: float noise is dropped, and a real fraction rounds up."""
    if type(amount) not in (int, float):
        raise TypeError("a price is not a number")
    return math.ceil(round(float(amount) * scale, 3))


def _token_rates(row: Row, suffix: str = "") -> dict[str, int]:
    rates: dict[str, int] = {}
    for field, dollars in sorted(row.items()):
        if dollars is not None and (parts := RATE_FIELD.fullmatch(field)):
            kind, rate = _KINDS[parts[1]], _whole(dollars, MILLION * MILLION)
            name = kind + suffix + "".join(part or "" for part in parts.groups()[1:])
            # Beside the two main rates, the table writes 0 where it means "not offered".
            if rate > 0 or name in ("input", "output"):
                rates.setdefault(name, rate)
    return rates


def _rates(row: Row) -> dict[str, int]:
    rates = _token_rates(row)
    steps = [step for step in row.get("tiered_pricing") or () if "range" in step]
    for step in steps:
        start = int(step["range"][0])
        rates |= _token_rates(step, f"_above_{start}" if start else "")
    main = rates.get("input", 0), rates.get("output", 0)
    if min(main) < 0 or not any(main):
        return {}

    # A reasoning rate that only repeats the output rate must not outlast a tier or a configured rate.
    for name in [name for name in rates if name.startswith("reasoning")]:
        if rates.get("reasoning", main[1]) == main[1] and rates[name] == rates.get("output" + name[9:]):
            del rates[name]
    if _provider(row) in ("gemini", "vertex_ai") and "input_audio" not in rates:  # one price for all media
        rates |= {"input_audio" + name[5:]: rate for name, rate in rates.items() if name.startswith("input")}

    special = row.get("provider_specific_entry") or {}
    search = row.get("search_context_cost_per_query") or {}
    if fee := _SEARCH_FEES.get(_provider(row) or ""):
        rates["search"] = fee
    # Gemini's older models charge once for a prompt, however often it searches.
    is_by_prompt = _provider(row) in ("gemini", "vertex_ai") and row.get("web_search_billing_unit") != "per_query"
    others = {
        "grounded_prompt" if is_by_prompt else "search": (search.get("search_context_size_medium"), MILLION),
        "request": (row.get("input_cost_per_request"), MILLION),
        "us_percent": (special.get("us"), 100),
        "fast_percent": (special.get("fast"), 100),
    }
    return rates | {name: _whole(value, scale) for name, (value, scale) in others.items() if (value or 0) > 0}
