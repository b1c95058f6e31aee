"""A gateway that is called with Mimir keys, and a user of it."""

import http.client
import json
from contextlib import closing

from tests.gateway.routed import BODIES, PATHS, User
from tests.gateway.upstream import RATES, SEARCH_FEE
from tests.support.harness import free_port, unique, wait_until

FORMATS = ["chat", "responses", "messages", "gemini"]
NAMES = {"chat": "gpt-test", "responses": "gpt-test", "messages": "claude-test", "gemini": "gemini-test"}
# lane -> model and format. The lanes of one model are tried in this order.
LANES = {
    "gpt": ("openai:gpt-test", "openai"),
    "claude": ("anthropic:claude-test", "anthropic"),
    "gemini": ("gemini:gemini-test", "gemini"),
    "first": ("acme:twin", "openai"),
    "second": ("acme:twin", "openai"),
    "down": ("acme:patchy", "openai"),
    "up": ("acme:patchy", "openai"),
    "busy": ("anthropic:claude-twin", "anthropic"),
    "spare": ("anthropic:claude-twin", "anthropic"),
    "local": ("llama:tiny", "openai"),
}
_ENTRIES = {
    "gpt": {"context_window": 200_000, "capabilities": ["tools"], "quality": {"coding": 0.9}},
    "claude": {"context_window": 200_000},
    "gemini": {"context_window": 200_000},
    "local": {"runtime": "local", "capabilities": [], "quality": {"coding": 0.5}},
}


def direct_routing_file(folder, upstream_url, health_threshold=10**6):
    lanes, catalog = {}, []
    for priority, (name, (model, format)) in enumerate(LANES.items()):
        address = f"http://127.0.0.1:{free_port()}" if name == "down" else f"{upstream_url}/{name}"
        lanes[name] = {"base_url": address + "/v1" * (format == "openai"), "format": format, "api_key_env": "LANE_KEY"}
        entry = {"id": f"on-{name}", "model": model, "lane": name, "runtime": "managed", "priority": priority}
        catalog.append(entry | _ENTRIES.get(name, {}))
    pricing = {model: RATES | {"search": SEARCH_FEE} for name, (model, _) in LANES.items() if name != "local"}
    path = folder / f"{unique('routing')}.json"
    settings = {"catalog": catalog, "pricing": pricing, "lanes": lanes, "health_threshold": health_threshold}
    path.write_text(json.dumps(settings))
    return str(path)


def path_and_body(format, model=None, stream=False, limit=100, **fields):
    model = model or NAMES[format]
    if format == "gemini":
        body = {
            "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
            "generationConfig": {"maxOutputTokens": limit},
        }
        return (
            f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}",
            body | fields,
        )
    body = {name: limit if name.startswith("max_") else value for name, value in BODIES[format].items()}
    return PATHS[format], body | {"model": model, "stream": stream} | fields


class Caller(User):
    def __init__(self, server, budget=10_000_000, **key_options):
        super().__init__(server, budget, **key_options)

    def calls(self):
        """Waits for the settlements, which may follow a reply by a moment."""
        calls = super().calls
        wait_until(lambda: all(call.state != "pending" for call in calls()), "the settlements", 60)
        return calls()

    def budget(self):
        self.calls()
        return super().budget()

    def ask(self, format, *, key=None, headers=None, server=None, **fields):
        return self.post(*path_and_body(format, **fields), key, headers, server)

    def leave_after(self, text, format, *, key=None, server=None, **fields):
        """Opens a stream, and hangs up once `text` has come. Returns the status."""
        path, body = path_and_body(format, stream=True, **fields)
        with closing(http.client.HTTPConnection("127.0.0.1", (server or self.server).port, timeout=120)) as connection:
            connection.request("POST", path, json.dumps(body), {"x-api-key": key or self.key})
            with connection.getresponse() as reply:
                assert reply.status != 200 or any(text in line for line in reply)
                return reply.status
