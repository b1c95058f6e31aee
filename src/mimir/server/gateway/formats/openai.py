"""What OpenAI's Chat Completions and Responses APIs share."""

import re
from collections.abc import Mapping, Sequence

from mimir.server.gateway.fields import Json, refuse, section
from mimir.server.gateway.formats.base import Destination, Format
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.rules import Deny, Rules, stored, unbounded

HOSTED_BY_OPENAI = ("openai", "azure")
BILLED_BY_CONTENT = "a file or a recording is billed by what it holds"
SHARED_FIELDS = """
    model metadata parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier
    service_tier store stream stream_options temperature tool_choice tools top_logprobs top_p user
"""
SHARED_DENIED = (
    Deny("store", "would keep the call in the provider's account, which all callers share."),
    stored("preset"),  # OpenRouter's, as are the next three
    unbounded("models", "another model may answer"),
    unbounded("route", "another model may answer"),
    unbounded("plugins", "a plugin adds fees and input"),
    unbounded("fallbacks", "another model may answer"),
)
HOSTED_TOOLS = (
    stored("type", "file_search"),
    unbounded(
        "type",
        "the provider would run this tool as often as the model asks",
        "mcp|code_interpreter|code_execution|image_generation|browser_search|x_search|openrouter:.*",
    ),
)
_CACHE_OPTIONS = Rules(stored("comparison_response_id"), fields="mode ttl prewarm")
# Not x-codex-exclude, with which a caller could leave the usage out of the reply.
_PASSED_HEADER = re.compile(r"openai-beta|originator|(session|thread)[-_]id|x-openai-.*|x-codex-(?!exclude).*")


class OpenAiFormat(Format):
    name = "openai"
    image_tokens = 50_000  # gpt-4o-mini, at eight tiles

    def inspect(self, body: Json, inspection: Inspection) -> None:
        inspection.apply(_CACHE_OPTIONS, section(body, "prompt_cache_options"), "prompt_cache_options")
        tier = body.get("service_tier", "auto")
        if not isinstance(tier, str):
            refuse("service_tier", "must be a string.")
        inspection.service_tier = tier

    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        body["model"] = destination.model_id
        body.pop("store", None)
        if destination.provider in HOSTED_BY_OPENAI:
            body["store"] = False  # the account's own default may be to keep it
            if inspection.service_tier == "auto":
                body["service_tier"] = "default"  # "auto" is the account's setting, which may be a dearer tier

    def headers(self, given: Mapping[str, str], provider_key: str | None, *, is_strict: bool) -> dict[str, str]:
        headers = {} if is_strict else {name: text for name, text in given.items() if _PASSED_HEADER.fullmatch(name)}
        return headers | ({"authorization": f"Bearer {provider_key}"} if provider_key else {})

    def error(self, status: int, code: str, message: str, field: str | None = None) -> Json:
        kinds = {402: "insufficient_quota", 429: "rate_limit_error"}
        kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
        return {"error": {"message": message, "type": kind, "param": field, "code": code}}

    def model_list(self, names: Sequence[str]) -> Json:
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "mimir"} for name in names]
        return {"object": "list", "data": models}


def read_usage(reply: Json, progress: Progress) -> None:
    """Report a reply's counts, with the service tier that stands beside them."""
    if counts := reply.get("usage"):
        has_output = counts.get("completion_tokens", counts.get("output_tokens")) is not None
        progress.report({"service_tier": reply.get("service_tier")} | counts, has_output=has_output)
