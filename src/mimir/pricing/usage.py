"""One shape for the token counts that providers report."""

import math
from collections.abc import Mapping
from typing import Any, Self

import msgspec

from mimir.errors import InvalidUsage
from mimir.validation import Count, convert, describe, nearest

STANDARD_TIERS = (None, "standard", "default", "auto", "on_demand")


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The counts of one call. The first four do not overlap; each later count is a part of one of them.

    `input_tokens` excludes the cache. It and `output_tokens` are None if the provider sent null.
    """

    input_tokens: Count | None
    output_tokens: Count | None
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_creation_1h_input_tokens: Count = 0
    cache_creation_12h_input_tokens: Count = 0
    reasoning_tokens: Count = 0
    input_audio_tokens: Count = 0
    cache_read_audio_tokens: Count = 0
    output_audio_tokens: Count = 0
    output_image_tokens: Count = 0
    web_search_requests: Count = 0
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    reported_cost_microdollars: Count | None = None  # what OpenRouter says that it charged

    @classmethod
    def parse(cls, usage: object) -> Self:
        """Read Mimir's counts, or the usage of OpenAI, Anthropic, Gemini or Bedrock: object or mapping."""
        if isinstance(usage, cls):  # built by hand, perhaps, so still to be checked
            return convert(msgspec.structs.asdict(usage), cls, "usage", InvalidUsage)
        fields = usage if type(usage) is dict else fields_of(usage)
        if "prompt_tokens" in fields or "completion_tokens" in fields:
            prompt = "prompt_tokens" if "prompt_tokens" in fields else "input_tokens"
            counts = _openai(fields, prompt, "completion_tokens" if "completion_tokens" in fields else "output_tokens")
        elif fields.get("input_tokens_details") is not None:
            counts = _openai(fields, "input_tokens", "output_tokens")
        elif fields.get("input_token_details") or fields.get("output_token_details"):
            counts = _realtime(fields)
        elif "inputTokens" in fields or "outputTokens" in fields:
            counts = _bedrock(fields)
        elif "promptTokenCount" in fields or "prompt_token_count" in fields:
            counts = _gemini(fields)
        else:
            counts = _anthropic(fields)
        return convert(counts, cls, "usage", InvalidUsage)

    @property
    def prompt_tokens(self) -> int:
        """All input, the cache included."""
        return (self.input_tokens or 0) + self.cache_read_input_tokens + self.cache_creation_input_tokens

    @property
    def total_tokens(self) -> int:
        """All input and output."""
        return self.prompt_tokens + (self.output_tokens or 0)

    @property
    def is_plain(self) -> bool:
        """Whether the call used only text, reasoning and the short cache, at the standard tier."""
        return self.service_tier in STANDARD_TIERS and not (
            self.cache_creation_1h_input_tokens
            or self.cache_creation_12h_input_tokens
            or self.input_audio_tokens
            or self.cache_read_audio_tokens
            or self.output_audio_tokens
            or self.output_image_tokens
            or self.web_search_requests
            or self.reported_cost_microdollars
            or self.speed == "fast"
            or self.inference_geo == "us"
        )

    def to_wire(self) -> dict[str, Any]:
        """A mapping that `parse` reads back, without the optional counts that are zero."""
        wire: dict[str, Any] = msgspec.to_builtins(self)
        return wire


_OWN_FIELDS = frozenset(Usage.__struct_fields__)
_MAIN_COUNTS = Usage.__struct_fields__[:4]


def fields_of(thing: object) -> Mapping[str, Any]:
    """View a mapping, an SDK's object or any other record as a mapping."""
    if isinstance(thing, Mapping):
        return thing
    if isinstance(thing, msgspec.Struct):
        return msgspec.structs.asdict(thing)
    if hasattr(thing, "__dict__"):
        extra = getattr(thing, "__pydantic_extra__", None)
        return {**vars(thing), **extra} if extra else vars(thing)
    if names := getattr(thing, "_fields", None) or getattr(thing, "__slots__", None):
        return {name: getattr(thing, name, None) for name in names}
    raise InvalidUsage("usage", f"must be a mapping or an object with token counts, not {describe(thing)}")


def _count(fields: Mapping[str, Any], name: str) -> int:
    count = fields.get(name)
    if count is None:
        return 0
    if type(count) is not int or count < 0:
        raise InvalidUsage(f"usage.{name}", f"must be an integer of at least 0, not {describe(count)}")
    return count


def _main_count(fields: Mapping[str, Any], name: str, less: int = 0) -> int | None:
    """Read a count less its cached part. A null count is unknown, where an absent one is zero."""
    if fields.get(name, 0) is None:
        return None
    count = _count(fields, name)
    if count < less:
        raise InvalidUsage(f"usage.{name}", f"is {count}, less than the {less} cached tokens it includes")
    return count - less


def _part(fields: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = fields.get(name)
    return {} if part is None else fields_of(part)


def _parts(fields: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    parts = fields.get(name) or ()
    if not isinstance(parts, list | tuple):
        raise InvalidUsage(f"usage.{name}", f"must be a list, not {describe(parts)}")
    return [fields_of(part) for part in parts]


def _openai(fields: Mapping[str, Any], prompt: str, completion: str) -> dict[str, Any]:
    counts: dict[str, Any] = {"service_tier": fields.get("service_tier")}
    read = written = 0
    if details := fields.get(prompt + "_details"):
        details = fields_of(details)
        read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
        if "audio_tokens" in details:
            counts["input_audio_tokens"] = _count(details, "audio_tokens")
        if written:
            by_lifetime = _part(details, "cache_write_tokens_details")
            counts["cache_creation_12h_input_tokens"] = _count(by_lifetime, "ttl_12h_tokens")
    if not _OTHER_NAMES.isdisjoint(fields):
        read = read or max(_count(fields, name) for name in _OTHER_CACHE_READS)
        written = written or _count(fields, "cache_creation_input_tokens")
        counts["web_search_requests"] = _count(_part(fields, "server_tool_use") or fields, "web_search_requests")
        by_lifetime = _part(fields, "cache_creation") or _part(details or {}, "cache_creation_token_details")
        counts["cache_creation_1h_input_tokens"] = _count(by_lifetime, "ephemeral_1h_input_tokens")
        counts["reported_cost_microdollars"] = _reported_cost(fields)
    if details := fields.get(completion + "_details"):
        details = fields_of(details)
        counts["reasoning_tokens"] = _count(details, "reasoning_tokens")
        counts["output_audio_tokens"] = _count(details, "audio_tokens")
    output, cached = _main_count(fields, completion), read + written
    # Some proxies leave the cache out of the prompt. The total shows it, unless the reasoning is what was left out.
    if cached and cached != counts.get("reasoning_tokens"):
        is_apart = _count(fields, "total_tokens") == _count(fields, prompt) + (output or 0) + cached
        cached = 0 if is_apart else cached
    uncached = _main_count(fields, prompt, cached)
    if uncached is not None and output is not None and "total_tokens" in fields:
        # xAI and Gemini's OpenAI endpoint leave reasoning out of the completion, but not out of the total.
        output = max(output, _count(fields, "total_tokens") - uncached - read - written)
    counts["input_tokens"], counts["output_tokens"] = uncached, output
    counts["cache_read_input_tokens"], counts["cache_creation_input_tokens"] = read, written
    return counts


# What servers that imitate OpenAI call the cached part of the prompt.
_OTHER_CACHE_READS = ("prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens")
_OTHER_NAMES = frozenset(
    [
        *_OTHER_CACHE_READS,
        "cache_creation_input_tokens",
        "cache_creation",
        "web_search_requests",
        "server_tool_use",
        "cost",
    ]
)


def _reported_cost(fields: Mapping[str, Any]) -> int | None:
    """Read OpenRouter's charge. With the customer's own provider key that is only a fee, on top of the provider's."""
    dollars = [fields.get("cost")]
    if fields.get("is_byok"):
        dollars.append(_part(fields, "cost_details").get("upstream_inference_cost") or None)
    amounts = [each for each in dollars if isinstance(each, int | float) and each is not True and 0 <= each < 1e9]
    return math.ceil(round(sum(amounts) * 1e6, 4)) if len(amounts) == len(dollars) else None


def _realtime(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Read the usage of OpenAI's Realtime API or of LangChain, which both count the cache as input."""
    heard, said = _part(fields, "input_token_details"), _part(fields, "output_token_details")
    read, written = _count(heard, "cached_tokens") + _count(heard, "cache_read"), _count(heard, "cache_creation")
    cached_audio = _count(_part(heard, "cached_tokens_details"), "audio_tokens")
    return {
        "input_tokens": _main_count(fields, "input_tokens", read + written),
        "output_tokens": _main_count(fields, "output_tokens"),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "reasoning_tokens": _count(said, "reasoning"),
        "input_audio_tokens": max(0, _count(heard, "audio_tokens") + _count(heard, "audio") - cached_audio),
        "cache_read_audio_tokens": cached_audio,
        "output_audio_tokens": _count(said, "audio_tokens") + _count(said, "audio"),
    }


def _anthropic(fields: Mapping[str, Any]) -> dict[str, Any]:
    counts = {name: value for name, value in fields.items() if name in _OWN_FIELDS and value is not None}
    if "input_tokens" not in fields or "output_tokens" not in fields:
        strangers = [str(name) for name in fields if name not in _OWN_FIELDS and "token" in str(name).lower()]
        if strangers or not any(name in fields for name in _MAIN_COUNTS):
            raise InvalidUsage(".".join(["usage", *strangers[:1]]), "expected input_tokens and output_tokens")
    if not (counts.get("cache_read_input_tokens") or counts.get("cache_creation_input_tokens")):
        for name, count in fields.items():  # nothing says whether input_tokens includes such a count
            if type(count) is int and count and name not in _OWN_FIELDS and "cache" in str(name):
                raise InvalidUsage(f"usage.{name}", f"unknown count; {nearest(name, _MAIN_COUNTS[2:])}")
    counts["input_tokens"] = _main_count(fields, "input_tokens")
    counts["output_tokens"] = _main_count(fields, "output_tokens")
    if by_lifetime := _part(fields, "cache_creation"):
        hour = counts["cache_creation_1h_input_tokens"] = _count(by_lifetime, "ephemeral_1h_input_tokens")
        listed = hour + _count(by_lifetime, "ephemeral_5m_input_tokens")
        counts["cache_creation_input_tokens"] = max(listed, _count(fields, "cache_creation_input_tokens"))
    if details := _part(fields, "output_tokens_details"):
        counts["reasoning_tokens"] = _count(details, "thinking_tokens") or _count(details, "reasoning_tokens")
    if tools := _part(fields, "server_tool_use"):
        counts["web_search_requests"] = _count(tools, "web_search_requests")
    for iteration in _parts(fields, "iterations"):
        if iteration.get("type") == "advisor_message":
            raise InvalidUsage("usage.iterations", "holds another model's tokens: price each iteration")
        if iteration.get("type") == "compaction":  # billed, but left out of the counts above
            for name in _MAIN_COUNTS:
                if counts.get(name, 0) is not None:
                    counts[name] = _count(counts, name) + _count(iteration, name)
    return counts


def _bedrock(fields: Mapping[str, Any]) -> dict[str, Any]:
    hourly = [part for part in _parts(fields, "cacheDetails") if part.get("ttl") == "1h"]
    return {
        "input_tokens": _main_count(fields, "inputTokens"),
        "output_tokens": _main_count(fields, "outputTokens"),
        "cache_read_input_tokens": _count(fields, "cacheReadInputTokens"),
        "cache_creation_input_tokens": _count(fields, "cacheWriteInputTokens"),
        "cache_creation_1h_input_tokens": sum(_count(part, "inputTokens") for part in hourly),
        "service_tier": fields.get("service_tier"),
    }


def _camel_case(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Respell the fields of Gemini's SDK as its REST API has them."""
    words = ((str(name).split("_"), value) for name, value in fields.items())
    return {first + "".join(map(str.title, rest)): value for (first, *rest), value in words}


def _gemini(snake_or_camel: Mapping[str, Any]) -> dict[str, Any]:
    fields = _camel_case(snake_or_camel)

    def of_modality(modality: str, *names: str) -> int:
        parts = (_camel_case(part) for name in names for part in _parts(fields, name))
        return sum(_count(part, "tokenCount") for part in parts if part.get("modality") == modality)

    cached, thoughts = _count(fields, "cachedContentTokenCount"), _count(fields, "thoughtsTokenCount")
    cached_audio = of_modality("AUDIO", "cacheTokensDetails")
    prompt, tools = _main_count(fields, "promptTokenCount", cached), _count(fields, "toolUsePromptTokenCount")
    # Gemini omits a zero, and its Live API says response for candidates.
    output = _count(fields, "candidatesTokenCount") + _count(fields, "responseTokenCount") + thoughts
    if prompt is not None:
        output = max(output, _count(fields, "totalTokenCount") - prompt - cached - tools)
    said = "candidatesTokensDetails", "responseTokensDetails"
    tiers = fields.get("serviceTier"), fields.get("trafficType")  # the Gemini API's, and Vertex AI's
    return {
        "input_tokens": None if prompt is None else prompt + tools,
        "output_tokens": output,
        "cache_read_input_tokens": cached,
        "reasoning_tokens": thoughts,
        "input_audio_tokens": max(0, of_modality("AUDIO", "promptTokensDetails") - cached_audio),
        "cache_read_audio_tokens": cached_audio,
        "output_audio_tokens": of_modality("AUDIO", *said),
        "output_image_tokens": of_modality("IMAGE", *said),
        "service_tier": next(
            (t for t in ("priority", "flex") if t in tiers or f"ON_DEMAND_{t.upper()}" in tiers), None
        ),
    }
