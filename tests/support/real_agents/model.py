"""A model on loopback that follows a script, in the formats of Anthropic, OpenAI and Gemini."""

import json
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.real_agents import formats
from tests.support.real_agents.steps import Say

# Gemini CLI asks how hard the task is, and who speaks next.
_VERDICT = {"complexity_reasoning": "Scripted.", "complexity_score": 1, "reasoning": "", "next_speaker": "user"}


class Usage(NamedTuple):
    input: int = 1000  # without the tokens read from the cache
    cache_read: int = 0
    output: int = 20


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    role: str = "aside"  # "main", "subagent", or "aside" for a title, a verdict or a token count
    usage: Usage | None = None  # what the reply reported

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def text(self):
        """Every string in the request, unescaped."""
        return "\n".join(_strings(self.body))

    @property
    def tools(self):
        """The names of the tools that the model may call without searching for them first."""
        groups = [self.body, *(item for item in self.body.get("input", ()) if isinstance(item, dict))]
        return [name for group in groups for name in _tool_names(group.get("tools", ()))]


class ScriptedModel:
    """Answers each request that offers tools with the next step, and ends the turn when the steps run out."""

    def __init__(self):
        self.requests, self.usage = [], Usage()
        self._lock = threading.Lock()
        self.follow([])
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def follow(self, steps, subagents=None):
        """Takes `Call` and `Say` steps, and those of each subagent by its prompt."""
        self.steps, self._subagents, self._main_calls = list(steps), subagents or {}, []

    def answer(self, request):
        """The reply's content type and body, or None for a path that no provider has."""
        with self._lock:
            self.requests.append(request)
            if request.path.endswith(("/count_tokens", "/input_tokens", ":countTokens")):
                name = "totalTokens" if request.path.endswith(":countTokens") else "input_tokens"
                return "application/json", json.dumps({name: self.usage.input})
            reply = next((reply for end, reply in formats.BY_PATH_END.items() if request.path.endswith(end)), None)
            if not reply:
                return None
            call_id, request.usage = f"call_{secrets.token_hex(8)}", self.usage
            whole, events = reply(self._next_step(request, call_id), call_id, request.model, self.usage)
        if not (request.body.get("stream") or request.path.endswith(":streamGenerateContent")):
            return "application/json", json.dumps(whole)
        return "text/event-stream", "".join(map(_event, events)) + ("data: [DONE]\n\n" * (reply is formats.chat))

    def _next_step(self, request, call_id):
        if not request.tools:
            wants_json = request.body.get("generationConfig", {}).get("responseMimeType") == "application/json"
            return Say(json.dumps(_VERDICT) if wants_json else "Scripted.")
        text, steps, request.role = request.text, self.steps, "main"
        # The main conversation holds a subagent's prompt too, but only it holds the call that started the subagent.
        if not any(known in text for known in self._main_calls):
            for prompt, own_steps in self._subagents.items():
                if prompt in text:
                    steps, request.role = own_steps, "subagent"
        if request.role == "main":
            self._main_calls.append(call_id)
        return steps.pop(0) if steps else Say()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.model.answer(Request(urlsplit(self.path).path, headers, body))
        kind, text = reply or ("application/json", "{}")
        self.send_response(200 if reply else 404)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


def _event(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _tool_names(tools):
    for tool in tools:
        if inner := tool.get("functionDeclarations") or tool.get("tools"):
            yield from _tool_names(inner)
        elif (name := tool.get("function", tool).get("name")) and not tool.get("defer_loading"):
            yield name
