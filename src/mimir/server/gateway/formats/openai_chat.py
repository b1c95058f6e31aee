"""OpenAI's Chat Completions API, which many other servers imitate."""

from mimir.server.gateway.fields import Json, count, objects, parts, section
from mimir.server.gateway.formats import openai
from mimir.server.gateway.formats.base import Destination, Endpoint
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.progress import Progress
from mimir.server.gateway.rules import Rules, stored, unbounded

_BODY = Rules(
    *openai.SHARED_DENIED,
    *map(stored, ("data_sources", "cached_content", "extra_body.google.cached_content")),
    unbounded("audio", "spoken output has rates and limits of its own"),
    unbounded("modalities", "only text is held to the output limit", r"(?!\['text'\]$).*"),
    unbounded("prediction", "rejected predictions are billed beyond the output limit"),
    unbounded("search_parameters", "each source that is read has a fee"),
    *(unbounded(name, "it would multiply the replies") for name in ("best_of", "n_cmpl", "num_generations")),
    *(unbounded(name, "it would replace the output limit") for name in ("n_predict", "max_new_tokens")),
    fields=openai.SHARED_FIELDS
    + """
        messages frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens
        modalities n presence_penalty reasoning_effort response_format seed stop verbosity
    """,
)
_TOOL = Rules(
    *openai.HOSTED_TOOLS,
    unbounded("type", "this API has no limit on searches", "web_search.*"),
    types="function|custom",
)
# With the fields that SDKs and compatible servers put in a reply, which callers send back as it came.
_MESSAGE = Rules(
    stored("audio"),
    fields="""
        role content name refusal tool_calls tool_call_id function_call annotations parsed cache_control
        reasoning reasoning_content reasoning_details extra_content
    """,
)
_PART = Rules(stored("file.file_id"), stored("file_id"), types="refusal|image_url|file|input_audio")
_LIMITS = ("max_tokens", "max_completion_tokens")


class ChatCompletions(openai.OpenAiFormat):
    # OpenAI's SDK wants /v1 in its base URL, so the second path serves one without.
    endpoints = (Endpoint(("/v1/chat/completions", "/chat/completions"), "/chat/completions"),)
    model_list_paths = ("/v1/models", "/models")
    conversation_field = "messages"
    thinks_unannounced = True

    def inspect(self, body: Json, inspection: Inspection) -> None:
        inspection.apply(_BODY, body)
        super().inspect(body, inspection)
        inspection.output_tokens = min(filter(None, [count(body.get(name), name) for name in _LIMITS]), default=None)
        inspection.choices = count(body.get("n"), "n") or 1
        if body.get("stream"):
            inspection.hides_usage = section(body, "stream_options").get("include_usage") is not True
        if "web_search_options" in body:  # a search model searches once, before it answers
            inspection.search(1)
        inspection.tools(body.get("functions"), "functions")
        for place, tool in inspection.tools(body.get("tools"), "tools"):
            if tool.get("type") != "function":
                inspection.apply(_TOOL, tool, place)
        for place, message in objects(body.get("messages"), "messages"):
            inspection.apply(_MESSAGE, message, place)
            if type(content := message.get("content")) is not str:
                for part_place, part in parts(content, f"{place}.content"):
                    _inspect_part(part, part_place, inspection)

    def prepare(self, body: Json, inspection: Inspection, destination: Destination) -> None:
        super().prepare(body, inspection, destination)
        body.pop("metadata", None)  # OpenAI takes it only for a stored completion
        if body.get("stream"):
            body["stream_options"] = body.get("stream_options", {}) | {"include_usage": True}

    def limit(self, body: Json, tokens: int, destination: Destination) -> None:
        # Some of OpenAI's models refuse the old name. Some other servers ignore the new one, and write on.
        is_old = body.pop("max_tokens", None) is not None
        is_new = body.pop("max_completion_tokens", None) is not None or not is_old
        name = "max_completion_tokens" if is_new and destination.provider in openai.HOSTED_BY_OPENAI else "max_tokens"
        body[destination.lane.output_limit_field or name] = tokens

    def read(self, frame: Json, progress: Progress) -> None:
        for choice in frame.get("choices") or ():
            said, name = choice.get("delta") or choice.get("message") or {}, f"choices[{choice.get('index', 0)}]"
            for field in ("content", "refusal"):
                if said.get(field):
                    progress.write(f"{name}.{field}", said[field])
            if reasoning := said.get("reasoning_content") or said.get("reasoning"):
                progress.write(f"{name}.reasoning", reasoning)
            for call in said.get("tool_calls") or ():
                for field, text in (call.get("function") or call.get("custom") or {}).items():
                    progress.write(f"{name}.tool_calls[{call.get('index', 0)}].{field}", text)
            if said.get("content") or said.get("tool_calls"):
                progress.think(False)
            if choice.get("finish_reason") or choice.get("message"):
                progress.finish()
        openai.read_usage(frame, progress)

    def billed_searches(self, searches: int, inspection: Inspection, destination: Destination) -> int:
        always_searches = destination.provider in openai.HOSTED_BY_OPENAI and "-search-" in destination.model_id
        return max(inspection.searches, always_searches)  # the reply does not report it


def _inspect_part(part: Json, place: str, inspection: Inspection) -> None:
    kind = part.get("type")
    if kind == "text":
        return
    inspection.apply(_PART, part, place)
    if kind == "image_url":
        image = section(part, "image_url", place)
        inspection.image(image.get("url"), f"{place}.image_url", image.get("detail"))
    elif kind in ("file", "input_audio") or str(kind).endswith("_url"):
        inspection.media(place, openai.BILLED_BY_CONTENT, is_audio=kind != "file")
        source = part.get(str(kind))
        url = source.get("url") or source.get("file_data") if isinstance(source, dict) else source
        if isinstance(url, str) and ":" in url[:16] and not url.startswith("data:"):
            inspection.link(url, f"{place}.{kind}")
