"""A provider on loopback, for every format, that keeps its own bill.

The SDKs' types are generated from the providers' API references. So a request is refused here unless those types
know its fields, and every reply is validated against them before it is sent.
"""

import asyncio
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web
from anthropic.types import Message, RawMessageStreamEvent, message_create_params
from google.genai.types import GenerateContentResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk, completion_create_params
from openai.types.responses import Response, ResponseStreamEvent, response_create_params
from pydantic import TypeAdapter

KEY = "provider-secret-7f3a9c1e5b2d"
# Microdollars a million tokens. They are odd, so that rounding shows.
RATES = {
    "input": 2_500_001,
    "output": 10_000_003,
    "cache_read": 250_007,
    "cache_write": 3_125_009,
    "cache_write_1h": 5_000_011,
}
WORDS = ["Hello", " wörld"]
ARGUMENTS = ['{"city":', ' "Oslo"}']
SEARCH_FEE = 10_007
_PATH_ENDS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
_PATH_ENDS |= {"gemini": "enerateContent"}
_FIELDS = {
    "chat": completion_create_params.CompletionCreateParamsStreaming.__annotations__,
    "responses": response_create_params.ResponseCreateParamsStreaming.__annotations__,
    "messages": message_create_params.MessageCreateParamsStreaming.__annotations__,
}
_WHOLE = {"chat": ChatCompletion, "responses": Response, "messages": Message, "gemini": GenerateContentResponse}
_EVENT = {
    "chat": TypeAdapter(ChatCompletionChunk),
    "responses": TypeAdapter(ResponseStreamEvent),
    "messages": TypeAdapter(RawMessageStreamEvent),
    "gemini": TypeAdapter(GenerateContentResponse),
}


@dataclass
class Script:
    """What the provider does with the next calls."""

    input: int = 21
    cache_read: int = 0
    cache_write: int = 0
    output: int = 17  # or the request's limit, if that is lower
    searches: int = 0
    is_lenient: bool = False  # takes fields that the SDKs do not know
    words: list = field(default_factory=lambda: WORDS)
    gate: threading.Event | None = None  # it waits for this after `gate_after` events, or before a whole reply
    gate_after: int = 0
    cut_after: int | None = None  # events; 0 drops the connection with no reply
    raw: tuple | None = None  # status, headers, and the body or an iterable of its chunks


@dataclass
class Received:
    api: str
    path: str  # a lane's base_url may end in a name of its own, which comes first here
    headers: dict
    content: bytes
    was_dropped: bool = False
    sent_bytes: int = 0

    @property
    def lane(self):
        return self.path.split("/")[1]

    @property
    def body(self):
        return json.loads(self.content)


class Upstream:
    def __init__(self):
        self.reset()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        self._run(self._runner.setup())
        self._run(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=512).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def reset(self):
        self.script, self.received, self.bill = Script(), [], 0
        self.scripts = {}  # by lane, in place of `script`; a function may choose one for each request

    def close(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _handle(self, request):
        api = next((name for name, end in _PATH_ENDS.items() if request.path.endswith(end)), request.path)
        headers = {name.lower(): text for name, text in request.headers.items()}
        received = Received(api, request.path_qs, headers, await request.read())
        self.received.append(received)
        try:
            script = self.scripts.get(received.lane, self.script)
            return await self._answer(request, received, script(received) if callable(script) else script)
        except (asyncio.CancelledError, ConnectionError):
            received.was_dropped = True
            raise

    async def _answer(self, request, received, script):
        if script.raw:
            return await _send_raw(request, received, *script.raw)
        api, body = received.api, received.body
        if problem := not script.is_lenient and api != "gemini" and _problem(received):
            return web.json_response({"error": {"message": problem}}, status=400)
        limits = body.get("generationConfig", body)
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
        output = min([script.output, *(limits[name] for name in names if name in limits)]) * body.get("n", 1)
        counts = {"input": script.input, "cache_read": script.cache_read, "cache_write": script.cache_write}
        counts["output"] = output
        self.bill += -(-sum(count * RATES[kind] for kind, count in counts.items()) // 10**6)
        self.bill += script.searches * SEARCH_FEE
        whole, events = _REPLIES[api](body, counts | {"searches": script.searches}, script.words)
        if script.cut_after == 0:
            request.transport.abort()
            return web.Response()
        headers = {"x-request-id": "req_1", "openai-organization": "org-private", "set-cookie": "session=1"}
        if not (body.get("stream") or request.query.get("alt") == "sse"):
            await _wait(script.gate)
            _WHOLE[api].model_validate(whole)
            return web.json_response(whole, headers=headers)
        response = web.StreamResponse(headers=headers | {"content-type": "text/event-stream; charset=utf-8"})
        await response.prepare(request)
        for number, event in enumerate(events):
            if number == script.gate_after:
                await _wait(script.gate)
            if number == script.cut_after:
                request.transport.close()
                return response
            _EVENT[api].validate_python(event)
            await response.write(sse(event))
        if api == "chat":
            await response.write(b"data: [DONE]\n\n")
        return response


def sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


async def _wait(gate):
    while gate and not gate.is_set():
        await asyncio.sleep(0.02)


async def _send_raw(request, received, status, headers, content):
    if isinstance(content, bytes):
        return web.Response(status=status, headers={"content-type": "application/json"} | headers, body=content)
    response = web.StreamResponse(status=status, headers={"content-type": "text/event-stream"} | headers)
    await response.prepare(request)
    for chunk in content:
        await response.write(chunk)
        received.sent_bytes += len(chunk)
    return response


def _problem(received):
    api, body = received.api, received.body
    if unknown := body.keys() - _FIELDS[api].keys():
        return f"Unrecognized request argument: {unknown}"
    if api == "chat" and "metadata" in body and not body.get("store"):
        return "metadata is only allowed when store is enabled"
    if api == "chat" and "stream_options" in body and not body.get("stream"):
        return "stream_options is only allowed when stream is true"
    if api == "responses" and body.get("max_output_tokens", 16) < 16:
        return "max_output_tokens must be at least 16"
    if api == "responses" and not all(isinstance(text, str) for text in body.get("metadata", {}).values()):
        return "metadata values must be strings"
    if api == "messages":
        if "max_tokens" not in body or "anthropic-version" not in received.headers:
            return "max_tokens and anthropic-version are required"
        if body.get("metadata", {}).keys() - {"user_id"}:
            return "metadata: Extra inputs are not permitted"
        if "budget_tokens" in body.get("thinking", {}):
            return None if 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"] else "budget_tokens is wrong"
    return None


def _openai_usage(counts, prompt, completion):
    whole_prompt = counts["input"] + counts["cache_read"] + counts["cache_write"]
    return {
        prompt: whole_prompt,
        f"{prompt}_details": {"cached_tokens": counts["cache_read"], "cache_write_tokens": counts["cache_write"]},
        completion: counts["output"],
        f"{completion}_details": {"reasoning_tokens": 0},
        "total_tokens": whole_prompt + counts["output"],
    }


def _chat(body, counts, words):
    usage = _openai_usage(counts, "prompt_tokens", "completion_tokens")
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"], "service_tier": "default"}
    message, deltas, finish = {"content": "".join(words)}, [{"content": word} for word in words], "stop"
    if body.get("tools"):
        call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": ""}}
        deltas = [{"tool_calls": [call | {"index": 0}]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in ARGUMENTS]
        call = call | {"function": {"name": "weather", "arguments": "".join(ARGUMENTS)}}
        message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    steps = [({"role": "assistant"}, None), *((delta, None) for delta in deltas), ({}, finish)]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]
    if body.get("stream_options", {}).get("include_usage"):
        chunks = [*(chunk | {"usage": None} for chunk in chunks), {"choices": [], "usage": usage}]
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def _responses(body, counts, words):
    place = {"item_id": "item_1", "output_index": 0}
    if body.get("tools"):
        start = {"type": "function_call", "id": "item_1", "call_id": "call_1", "name": "weather", "arguments": ""}
        item = start | {"arguments": "".join(ARGUMENTS)}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in ARGUMENTS]
    else:
        part = {"type": "output_text", "text": "", "annotations": []}
        start = {"type": "message", "id": "item_1", "role": "assistant", "status": "in_progress", "content": []}
        item = start | {"status": "completed", "content": [part | {"text": "".join(words)}]}
        deltas = [{"type": "response.content_part.added", "content_index": 0, "part": part}]
        deltas += [
            {"type": "response.output_text.delta", "content_index": 0, "delta": word, "logprobs": []} for word in words
        ]
    begun = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "status": "in_progress"}
    begun |= {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": None}
    usage = _openai_usage(counts, "input_tokens", "output_tokens")
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    actions = [{"type": "search", "query": "news"}, {"type": "open_page", "url": "https://example.com"}]
    searches = [search | {"action": action} for action in actions * counts["searches"]]
    whole = begun | {"status": "completed", "output": [item, *searches], "usage": usage}
    events = [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": start},
        *(delta | place for delta in deltas),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(body, counts, words):
    usage = {
        "input_tokens": counts["input"],
        "cache_read_input_tokens": counts["cache_read"],
        "cache_creation_input_tokens": counts["cache_write"],
        "cache_creation": {"ephemeral_5m_input_tokens": counts["cache_write"], "ephemeral_1h_input_tokens": 0},
        "output_tokens": counts["output"],
        "service_tier": "standard",
    }
    last = {"output_tokens": counts["output"]}
    if counts["searches"]:
        last["server_tool_use"] = {"web_search_requests": counts["searches"], "web_fetch_requests": 0}
    start, stop = {"type": "text", "text": ""}, "end_turn"
    block, deltas = start | {"text": "".join(words)}, [{"type": "text_delta", "text": word} for word in words]
    if body.get("tools"):
        start, stop = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}, "tool_use"
        block = start | {"input": json.loads("".join(ARGUMENTS))}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ARGUMENTS]
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": last},
        {"type": "message_stop"},
    ]
    return head | {"content": [block], "stop_reason": stop, "usage": usage | last}, events


def _gemini(body, counts, words):
    prompt = counts["input"] + counts["cache_read"]

    def frame(text, output, **end):
        usage = {"promptTokenCount": prompt, "cachedContentTokenCount": counts["cache_read"]}
        usage |= {"candidatesTokenCount": output, "totalTokenCount": prompt + output}
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}} | end], "usageMetadata": usage}

    end = {"finishReason": "STOP"}
    end["groundingMetadata"] = {"webSearchQueries": [f"query {number}" for number in range(counts["searches"])]}
    events = [frame("", 0), frame("", 0), *(frame(word, 1) for word in words), frame("", counts["output"], **end)]
    return frame("".join(words), counts["output"], **end), events


_REPLIES = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}
