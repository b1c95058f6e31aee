"""Anthropic's Messages API."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from mimir.server.gateway.fields import Json, count, objects, parts, refuse, section
from mimir.server.gateway.formats.base import Destination, Endpoint, Format
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.rules import Deny, Rules, stored, unbounded
from mimir.server.gateway.tokens import BUILT_IN_TOOL_TOKENS, TOOL_PROMPT_TOKENS, most_tokens

_BODY = Rules(
    *map(stored, ("container", "thread", "resumption", "fallback_credit_token", "diagnostics.previous_message_id")),
    Deny("billing_policy.bill_to", "would bill someone other than the gateway's account.", values="(?!self$).*"),
    unbounded("compaction", "compaction runs the model again"),
    unbounded("fallbacks", "another model may answer"),
    unbounded("mcp_servers", "the provider would run the model again after each tool"),
    fields="""
        model messages max_tokens cache_control context_management diagnostics inference_geo metadata output_config
        output_format service_tier speed stop_sequences stream system temperature thinking tool_choice tools top_k top_p
    """,
)
_EDIT = Rules(unbounded("type", "compaction runs the model again", "compact.*"), types="clear_.*")
_TOOL = Rules(
    unbounded("type", "the provider would run this tool as often as the model asks", "(code_execution|mcp_toolset).*"),
    unbounded("type", "a fetched page can be of any size", "web_fetch.*"),
    unbounded("type", "this tool runs another model", "advisor.*"),
    types=r"|custom|(bash|text_editor|memory|computer(_toolset)?|browser_toolset)_[0-9]{8}",
)
_MESSAGE = Rules(fields="role content")
_BLOCK = Rules(
    stored("type", "container_upload"),
    stored("file_id"),
    types="redacted_thinking|browser_state|tool_reference|search_result|image|document",
)
_SOURCE = Rules(stored("type", "file"), types="base64|url|text|content")
_PLAIN_BLOCKS = ("text", "tool_use", "thinking")
_PRICED_SERVER_TOOLS = ("web_search_requests", "web_fetch_requests", "tool_search_requests")

_VERSION = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_PASSED_HEADER = re.compile(r"anthropic-(?!workspace|organization|user-profile|dangerous).*")
# A grant keeps only the betas that change neither what is stored nor, beyond what the body shows, what is billed.
_GRANT_BETAS = re.compile(
    r"(?:computer-use|context-management|effort|extended-cache-ttl|fast-mode|fine-grained-tool-streaming"
    r"|interleaved-thinking|output-128k|prompt-caching|structured-outputs|token-efficient-tools)-[0-9-]{10}"
)
_LEAST_THINKING = 1024
_DEEPEST_BLOCK = 4
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class Messages(Format):
    name = "anthropic"
    # Anthropic's SDK adds /v1 to its base URL, so the second path serves one that already ends in it.
    endpoints = (
        Endpoint(("/v1/messages", "/v1/v1/messages"), "/v1/messages"),
        Endpoint(
            ("/v1/messages/count_tokens", "/v1/v1/messages/count_tokens"),
            "/v1/messages/count_tokens",
            counts_tokens=True,
        ),
    )
    model_list_paths = ("/v1/models", "/v1/v1/models")
    client_header = "anthropic-version"
    conversation_field = "messages"
    image_tokens = 5_000
    needs_limit = True
    account_errors = re.compile(rb"credit balance is too low")

    def inspect(self, body: Json, inspection: Inspection) -> None:
        inspection.apply(_BODY, body)
        inspection.output_tokens = count(body.get("max_tokens"), "max_tokens", 0)
        inspection.is_fast = body.get("speed", "standard") != "standard"
        inspection.is_in_us = body.get("inference_geo", "global") != "global"
        if inspection.is_strict and body.get("inference_geo", "global") not in ("global", "us"):
            inspection.deny(unbounded("inference_geo", "the rates of this region are not known"))
        inspection.writes_cache = False  # unless the request marks something for it
        section(body, "metadata")
        if count(section(body, "thinking").get("budget_tokens"), "thinking.budget_tokens"):
            inspection.least_output_tokens = _LEAST_THINKING + 1
        if "output_format" in body or section(body, "output_config").get("format"):
            inspection.added_tokens += TOOL_PROMPT_TOKENS  # the provider explains the format in a prompt of its own
        for place, edit in objects(section(body, "context_management").get("edits"), "context_management.edits"):
            inspection.apply(_EDIT, edit, place)
        for place, tool in inspection.tools(body.get("tools"), "tools"):
            _inspect_tool(tool, place, inspection)
        referred: list[str] = []
        _inspect_blocks(body.get("system"), "system", inspection, referred)
        for place, message in objects(body.get("messages"), "messages"):
            inspection.apply(_MESSAGE, message, place)
            _inspect_blocks(message.get("content"), f"{place}.content", inspection, referred)
        if referred:  # the provider puts the tool's whole definition in place of each reference
            sizes: Counter[str] = Counter()
            for tool in body.get("tools", ()):
                built_in = 0 if tool.get("type") in (None, "custom") else BUILT_IN_TOOL_TOKENS
                sizes[str(tool.get("name"))] += most_tokens(msgspec.json.encode(tool)) + built_in
            inspection.added_tokens += sum(sizes[name] for name in referred)

    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        body["model"] = destination.model_id
        if "metadata" in body:  # the provider refuses a session's ids
            user_id = body["metadata"].get("user_id")
            body["metadata"] = {} if user_id is None else {"user_id": user_id}

    def limit(self, body: Json, tokens: int, destination: Destination) -> None:
        thinking = body.get("thinking", {})
        if tokens != body.get("max_tokens") and (thinking.get("budget_tokens") or 0) >= tokens:
            body["thinking"] = thinking | {"budget_tokens": max(_LEAST_THINKING, tokens // 2)}  # under max_tokens
        body["max_tokens"] = tokens

    def headers(self, given: Mapping[str, str], provider_key: str | None, *, is_strict: bool) -> dict[str, str]:
        if is_strict:
            asked = (beta.strip() for beta in given.get("anthropic-beta", "").split(","))
            betas = ",".join(filter(_GRANT_BETAS.fullmatch, asked))
            headers = {"anthropic-beta": betas} if betas else {}
        else:
            headers = {name: text for name, text in given.items() if _PASSED_HEADER.fullmatch(name)}
        version = given.get("anthropic-version", "")
        headers["anthropic-version"] = version if _VERSION.fullmatch(version) else "2023-06-01"
        return headers | ({"x-api-key": provider_key} if provider_key else {})

    def read(self, frame: Json, progress: Progress) -> None:
        match frame.get("type"):
            case "content_block_delta":
                delta = frame.get("delta") or {}
                for field in ("text", "thinking", "partial_json"):
                    if field in delta:
                        progress.write(f"content[{frame.get('index', 0)}].{field}", delta[field])
            case "content_block_start":
                block = frame.get("content_block") or {}
                progress.think("thinking" in str(block.get("type")))
                _read_block(block, frame.get("index", 0), progress)
            case "message_start":
                if counts := (frame.get("message") or {}).get("usage"):
                    progress.report(counts, has_output=False)
            case "message_stop":
                progress.has_ended = True
            case _:  # a message_delta, or a whole reply
                for index, block in enumerate(frame.get("content") or ()):
                    _read_block(block, index, progress)
                if (frame.get("delta") or {}).get("stop_reason"):
                    progress.finish()
                if counts := frame.get("usage"):
                    progress.report(counts, has_output=counts.get("output_tokens") is not None)
                    used = (name for name, times in (counts.get("server_tool_use") or {}).items() if times)
                    progress.unpriced.update(name for name in used if name not in _PRICED_SERVER_TOOLS)

    def error(self, status: int, code: str, message: str, field: str | None = None) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        error: Json = {"type": kind, "message": message, "code": code}
        if field == "thread":  # the SDK's tool runner asks for one by default, and on this code goes on without
            error["details"] = {"error_code": "thread_unsupported_request"}
        return {"type": "error", "error": error}

    def model_list(self, names: Sequence[str]) -> Json:
        models = [{"type": "model", "id": n, "display_name": n, "created_at": "1970-01-01T00:00:00Z"} for n in names]
        first, last = (names[0], names[-1]) if names else (None, None)
        return {"data": models, "has_more": False, "first_id": first, "last_id": last}


def _inspect_tool(tool: Json, place: str, inspection: Inspection) -> None:
    if tool.get("type") in (None, "custom"):
        return
    inspection.apply(_TOOL, tool, place)
    inspection.added_tokens += BUILT_IN_TOOL_TOKENS
    if str(tool["type"]).startswith("web_search"):
        tool["max_uses"] = inspection.search(count(tool.get("max_uses"), f"{place}.max_uses"))


def _inspect_blocks(content: object, field: str, inspection: Inspection, referred: list[str], depth: int = 0) -> None:
    if depth > _DEEPEST_BLOCK:
        refuse(field, "is nested too deeply.")
    for place, block in parts(content, field):
        kind = block.get("type")
        if kind in _PLAIN_BLOCKS:
            continue
        if kind != "tool_result":
            inspection.apply(_BLOCK, block, place)
        match kind:
            case "tool_result" | "search_result" | "mcp_tool_result":
                _inspect_blocks(block.get("content"), f"{place}.content", inspection, referred, depth + 1)
            case "tool_reference":
                referred.append(str(block.get("tool_name")))
            case "tool_addition":
                tool = section(block, "tool", place)
                referred.append(str(tool.get("name")))
                _inspect_tool(section(tool, "definition", f"{place}.tool"), f"{place}.tool.definition", inspection)
            case "image" | "document":
                source = section(block, "source", place)
                _inspect_source(block, source, f"{place}.source", inspection)
                _inspect_blocks(source.get("content"), f"{place}.source.content", inspection, referred, depth + 1)


def _inspect_source(block: Json, source: Json, place: str, inspection: Inspection) -> None:
    inspection.apply(_SOURCE, source, place)
    match block["type"], source.get("type"):
        case "image", "base64":
            inspection.inline_image(source.get("data"))
        case "image", "url":
            inspection.image(source.get("url"), f"{place}.url")
        case "document", "text" | "content":
            if block.get("citations"):  # each sentence is given a number
                inspection.added_tokens += TOOL_PROMPT_TOKENS + 2 * len(str(source))
        case _, kind:
            inspection.media(place, "a PDF is billed by its pages")
            if kind == "url":
                inspection.link(source.get("url"), f"{place}.url")


def _read_block(block: Json, index: object, progress: Progress) -> None:
    for field in ("name", "text", "thinking"):
        progress.write(f"content[{index}].{field}", block.get(field))
    if arguments := block.get("input"):
        progress.write(f"content[{index}].input", msgspec.json.encode(arguments).decode())
    if block.get("type") == "web_search_tool_result" and isinstance(block.get("content"), list):  # or else an error
        progress.searches += 1
