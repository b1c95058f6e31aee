"""OpenAI's Responses API."""

from mimir.server.gateway.fields import Json, count, objects, parts, refuse, section
from mimir.server.gateway.formats import openai
from mimir.server.gateway.formats.base import Destination, Endpoint
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.rules import STORED, Deny, Rules, Scope, stored, unbounded
from mimir.server.gateway.tokens import BUILT_IN_TOOL_TOKENS

_BODY = Rules(
    *openai.SHARED_DENIED,
    *map(stored, ("previous_response_id", "conversation", "prompt", "background", "background_options")),
    unbounded("context_management", "compaction runs the model again"),
    fields=openai.SHARED_FIELDS
    + "input instructions include max_output_tokens max_tool_calls reasoning text truncation background",
)
_REASONING = Rules(
    unbounded("mode", "this mode may run the model several times", "(?!standard$).*"),
    fields="context effort generate_summary mode summary",
)
_CONTAINER = stored("environment.type", "(?!local$).*")
_TOOL = Rules(*openai.HOSTED_TOOLS, _CONTAINER, types="namespace|local_shell|apply_patch|shell")
# Each kind of input item that the gateway knows, and the field that shows it to be whole rather than a reference.
_WHOLE_IF = {
    "message": "content",
    "function_call": "arguments",
    "function_call_output": "output",
    "custom_tool_call": "input",
    "custom_tool_call_output": "output",
    "local_shell_call": "action",
    "local_shell_call_output": "output",
    "shell_call": "action",
    "shell_call_output": "output",
    "apply_patch_call": "operation",
    "apply_patch_call_output": "status",
    "reasoning": "encrypted_content",
}
_ITEM = Rules(_CONTAINER, types="|" + "|".join(_WHOLE_IF))
_PART = Rules(stored("file_id"), types="refusal|input_image|input_file|input_audio")
_ONLY_A_REFERENCE = "is missing, so the item would refer to state stored at the provider."
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_DEEPEST_NAMESPACE = 4


class Responses(openai.OpenAiFormat):
    endpoints = (
        Endpoint(("/v1/responses", "/responses"), "/responses"),
        Endpoint(
            ("/v1/responses/input_tokens", "/responses/input_tokens"), "/responses/input_tokens", counts_tokens=True
        ),
    )
    conversation_field = "input"

    def inspect(self, body: Json, inspection: Inspection) -> None:
        inspection.apply(_BODY, body)
        super().inspect(body, inspection)
        inspection.apply(_REASONING, section(body, "reasoning"), "reasoning")
        inspection.output_tokens = count(body.get("max_output_tokens"), "max_output_tokens")
        inspection.least_output_tokens = 16
        section(body, "metadata")
        if not isinstance(body.get("instructions", ""), str):
            refuse("instructions", "must be a string.")
        _inspect_tools(body.get("tools"), "tools", inspection)
        for place, item in parts(body.get("input"), "input"):
            _inspect_item(item, place, inspection)
        if inspection.searches:  # one limit covers all of the call's search tools
            inspection.searches, inspection.search_limit_field = 0, "max_tool_calls"
            inspection.search(count(body.get("max_tool_calls"), "max_tool_calls"))

    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        super().prepare(body, inspection, destination)
        body["store"] = False  # this API stores unless told not to
        if "metadata" in body:  # a session's ids may be null, which the provider refuses
            body["metadata"] = {name: text for name, text in body["metadata"].items() if text is not None}

    def limit(self, body: Json, tokens: int, destination: Destination) -> None:
        body["max_output_tokens"] = tokens

    def read(self, frame: Json, progress: Progress) -> None:
        kind = frame.get("type")
        if "delta" in frame:
            progress.write(f"output[{frame.get('output_index', 0)}]", frame["delta"])
        elif kind == "response.output_item.added":
            item = frame.get("item") or {}
            progress.think(item.get("type") == "reasoning")
            progress.write(f"output[{frame.get('output_index', 0)}].name", item.get("name"))
        elif kind == "response.output_item.done":
            progress.searches += _is_search(frame.get("item") or {})
        elif kind is None or kind in _LAST_EVENTS:
            self._read_response(frame.get("response") or frame, progress)
            progress.has_ended = True
            if kind == "response.failed":
                progress.error = frame.get("response") or frame

    def _read_response(self, response: Json, progress: Progress) -> None:
        items = response.get("output") or ()
        if not progress.has_written:  # it was not streamed
            for index, item in enumerate(items):
                texts = (part.get("text") for part in item.get("content") or ())
                for text in (item.get("arguments"), item.get("input"), *texts):
                    progress.write(f"output[{index}]", text)
        progress.searches = max(progress.searches, sum(map(_is_search, items)))
        progress.finish()
        openai.read_usage(response, progress)

    def error(self, status: int, code: str, message: str, field: str | None = None) -> Json:
        # In a stream this API puts the same fields at the top.
        top = {"type": "error", "code": code, "message": message, "param": field}
        return super().error(status, code, message, field) | top


def _inspect_tools(tools: object, field: str, inspection: Inspection, depth: int = 0) -> None:
    if depth > _DEEPEST_NAMESPACE:
        refuse(field, "is nested too deeply.")
    for place, tool in objects(tools, field) if depth else inspection.tools(tools, field):
        kind = tool.get("type")
        if kind in ("function", "custom"):
            continue
        inspection.apply(_TOOL, tool, place)
        if kind == "namespace":
            _inspect_tools(tool.get("tools"), f"{place}.tools", inspection, depth + 1)
            continue
        inspection.added_tokens += BUILT_IN_TOOL_TOKENS
        if kind == "shell" and not tool.get("environment"):
            refuse(f"{place}.environment", 'must be {"type": "local"}, since the provider may otherwise run the shell.')
        if str(kind).startswith("web_search"):
            inspection.search(None)


def _inspect_item(item: Json, place: str, inspection: Inspection) -> None:
    kind = str(item.get("type") or ("message" if "role" in item else "item_reference"))
    if kind == "item_reference":
        refuse(place, STORED)
    inspection.apply(_ITEM, item, place)
    if "tools" in item and kind != "mcp_list_tools":  # tools can be added in the middle of a conversation
        _inspect_tools(item["tools"], f"{place}.tools", inspection)
    field = _WHOLE_IF.get(kind, "output")
    content = item.get(field)
    if kind == "reasoning":
        if not content:  # servers other than OpenAI's send their reasoning in the clear
            scope = Scope.OPENAI if item.get("content") else Scope.REMOTE
            inspection.deny(Deny(field, _ONLY_A_REFERENCE, scope), place)
    elif content is None and kind in _WHOLE_IF:
        refuse(f"{place}.{field}", _ONLY_A_REFERENCE)
    elif kind == "computer_call_output":
        _inspect_part(section(item, field, place) | {"type": "input_image"}, f"{place}.{field}", inspection)
    elif kind in ("message", "function_call_output", "custom_tool_call_output"):
        for part_place, part in parts(content, f"{place}.{field}"):
            _inspect_part(part, part_place, inspection)


def _inspect_part(part: Json, place: str, inspection: Inspection) -> None:
    kind = part.get("type")
    if kind in ("input_text", "output_text"):
        return
    inspection.apply(_PART, part, place)
    if kind == "input_image":
        inspection.image(part.get("image_url"), f"{place}.image_url", part.get("detail"))
    elif kind in ("input_file", "input_audio", "input_video"):
        inspection.media(place, openai.BILLED_BY_CONTENT, is_audio=kind != "input_file")
        for field in ("file_url", "video_url"):
            if part.get(field):
                inspection.link(part[field], f"{place}.{field}")


def _is_search(item: Json) -> bool:
    """Say whether an output item is a billed search. Opening a page is a `web_search_call` too, but has no fee."""
    return item.get("type") == "web_search_call" and (item.get("action") or {}).get("type", "search") == "search"
