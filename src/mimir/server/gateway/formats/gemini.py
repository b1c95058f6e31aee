"""The Gemini API's generateContent."""

import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from mimir.server.gateway.fields import Json, count, objects, refuse, section
from mimir.server.gateway.formats.base import Destination, Endpoint, Format
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.rules import Rules, stored, unbounded
from mimir.server.gateway.tokens import BUILT_IN_TOOL_TOKENS

_BODY = Rules(
    stored("cachedContent"),
    stored("store"),
    fields="""
        model contents systemInstruction tools toolConfig safetySettings generationConfig generateContentRequest
    """,
)
_CONFIG = Rules(
    unbounded("responseModalities", "only text is held to the output limit", r"(?i)(?!\['text'\]$).*"),
    fields="""
        candidateCount maxOutputTokens temperature topP topK seed stopSequences presencePenalty frequencyPenalty
        responseMimeType responseSchema responseJsonSchema responseModalities responseLogprobs logprobs thinkingConfig
    """,
)
_TOOL = Rules(
    stored("fileSearch"),
    stored("retrieval"),
    *(
        unbounded(name, "the provider would run this tool as often as the model asks")
        for name in ("codeExecution", "mcpServers", "googleMaps")
    ),
    fields="functionDeclarations",
)
_PART = Rules(fields="text thought thoughtSignature functionCall functionResponse inlineData fileData")
_FILE = Rules(stored("fileUri", r"(?i)(?!https?://).*|.*googleapis\.com.*"))
_SEARCH_TOOLS = ("googleSearch", "googleSearchRetrieval")
_SEARCH_ALLOWANCE = 20  # the API has no limit to set, and a model seldom makes more than a handful
_BILLED_BY_PROMPT = ("gemini-1", "gemini-2")  # later models are billed for each query
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    402: "FAILED_PRECONDITION",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    504: "DEADLINE_EXCEEDED",
}


def _endpoint(method: str, query: str = "", *, counts_tokens: bool = False, streams: bool = False) -> Endpoint:
    paths = tuple(f"/{version}/models/{{model:path}}:{method}" for version in ("v1beta", "v1"))
    return Endpoint(paths, f"/v1beta/models/{{model}}:{method}{query}", counts_tokens, streams)


class GenerateContent(Format):
    name = "gemini"
    endpoints = (
        _endpoint("generateContent"),
        _endpoint("streamGenerateContent", "?alt=sse", streams=True),
        _endpoint("countTokens", counts_tokens=True),
    )
    model_list_paths = ("/v1beta/models", "/v1/models")
    client_header = "x-goog-api-key"
    conversation_field = "contents"
    image_tokens = 5_000
    thinks_unannounced = True
    account_errors = re.compile(rb"API_KEY_INVALID|FAILED_PRECONDITION")

    def inspect(self, body: Json, inspection: Inspection) -> None:
        inspection.apply(_BODY, _camel_case(body))
        if "generateContentRequest" in body:  # the longer form of countTokens
            inner = section(body, "generateContentRequest")
            if "generateContentRequest" in _camel_case(inner):
                refuse("generateContentRequest", "is nested too deeply.")
            self.inspect(inner, inspection)
        config = _camel_case(section(body, "generationConfig"))
        inspection.apply(_CONFIG, config, "generationConfig")
        inspection.output_tokens = count(config.get("maxOutputTokens"), "generationConfig.maxOutputTokens")
        inspection.choices = count(config.get("candidateCount"), "generationConfig.candidateCount") or 1
        inspection.service_tier = str(body.get("serviceTier", "standard")).lower()
        inspection.writes_cache = inspection.rereads_after_search = False  # search results are not billed as input
        for place, tool in inspection.tools(_listed(body.get("tools")), "tools"):
            inspection.apply(_TOOL, _camel_case(tool), place)
            if not tool.keys() <= {"functionDeclarations"}:
                inspection.added_tokens += BUILT_IN_TOOL_TOKENS
            if any(name in tool for name in _SEARCH_TOOLS):
                inspection.searches = _SEARCH_ALLOWANCE
            if "urlContext" in tool:
                inspection.media(f"{place}.urlContext", "a fetched page is billed by its size")
        _inspect_parts(section(body, "systemInstruction"), "systemInstruction", inspection)
        for place, content in objects(_listed(body.get("contents")), "contents"):
            _inspect_parts(content, place, inspection)

    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        body.pop("model", None)  # the path names it

    def prepare_count(self, body: Json, destination: Destination) -> None:
        body.pop("model", None)
        if inner := body.get("generateContentRequest"):
            body["generateContentRequest"] = inner | {"model": f"models/{destination.model_id}"}

    def limit(self, body: Json, tokens: int, destination: Destination) -> None:
        body["generationConfig"] = body.get("generationConfig", {}) | {"maxOutputTokens": tokens}

    def headers(self, given: Mapping[str, str], provider_key: str | None, *, is_strict: bool) -> dict[str, str]:
        return {"x-goog-api-key": provider_key} if provider_key else {}

    def read(self, frame: Json, progress: Progress) -> None:
        for candidate in frame.get("candidates") or ():
            name = f"candidates[{candidate.get('index', 0)}]"
            for part in (candidate.get("content") or {}).get("parts") or ():
                progress.write(f"{name}.{'thought' if part.get('thought') else 'text'}", part.get("text"))
                if call := part.get("functionCall"):
                    progress.write(f"{name}.functionCall", msgspec.json.encode(call).decode())
                progress.think(bool(part.get("thought")))
            queries = (candidate.get("groundingMetadata") or {}).get("webSearchQueries") or ()
            progress.searches = max(progress.searches, len(set(filter(None, queries))))
            if candidate.get("finishReason"):
                progress.finish()
        if (frame.get("promptFeedback") or {}).get("blockReason"):
            progress.finish()
        if "promptTokenCount" in (counts := frame.get("usageMetadata") or {}):
            progress.report(counts, has_output=True)  # a count of zero is left out

    def billed_searches(self, searches: int, inspection: Inspection, destination: Destination) -> int:
        return min(searches, 1) if destination.model_id.startswith(_BILLED_BY_PROMPT) else searches

    def error(self, status: int, code: str, message: str, field: str | None = None) -> Json:
        name = _STATUSES.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
        reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": code, "domain": "mimir"}
        return {"error": {"code": status, "message": message, "status": name, "details": [reason]}}

    def error_event(self, status: int, code: str, message: str) -> bytes:
        return msgspec.json.encode(self.error(status, code, message))  # Google's SDKs look for bare JSON

    def model_list(self, names: Sequence[str]) -> Json:
        methods = {"supportedGenerationMethods": ["generateContent", "countTokens"]}
        return {"models": [{"name": f"models/{name}", "displayName": name} | methods for name in names]}


def _camel_case(fields: Json) -> Json:
    """Respell an object's own keys in place. The API takes snake case too, which must not slip past a rule."""
    for name in [name for name in fields if "_" in name]:
        first, *rest = name.split("_")
        fields[first + "".join(map(str.title, rest))] = fields.pop(name)
    return fields


def _listed(items: object) -> object:
    """Wrap a lone object, which the API takes in place of a list."""
    return [items] if isinstance(items, dict) else items


def _parts(content: Json, place: str) -> Iterable[tuple[str, Json]]:
    return objects(_listed(content.get("parts")), f"{place}.parts")


def _inspect_parts(content: Json, where: str, inspection: Inspection) -> None:
    for place, part in _parts(content, where):
        inspection.apply(_PART, _camel_case(part), place)
        if "functionResponse" in part:
            for inner_place, inner in _parts(section(part, "functionResponse", place), f"{place}.functionResponse"):
                _inspect_media(_camel_case(inner), inner_place, inspection)
        _inspect_media(part, place, inspection)


def _inspect_media(part: Json, place: str, inspection: Inspection) -> None:
    if "inlineData" in part:
        data = _camel_case(section(part, "inlineData", place))
        if str(data.get("mimeType")).startswith("image/"):
            inspection.inline_image(data.get("data"))
        else:
            inspection.media(f"{place}.inlineData", "a file is billed by what it holds", is_audio=True)
    if "fileData" in part:
        file = _camel_case(section(part, "fileData", place))
        inspection.apply(_FILE, file, f"{place}.fileData")
        inspection.media(f"{place}.fileData", "a file is billed by what it holds", is_audio=True)
        inspection.link(file.get("fileUri"), f"{place}.fileData.fileUri")
