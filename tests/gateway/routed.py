"""A server with routing on, and a user of it."""

import json
from contextlib import contextmanager

import anthropic
import openai

from mimir import HttpRouterClient, sessions
from mimir.access.caller import CONSOLE
from mimir.spend.reports import Filter
from tests.gateway.upstream import KEY, RATES
from tests.support.harness import Server, free_port, request, unique, wait_until

APIS = ["chat", "responses", "messages"]
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
ENTRIES = {"chat": "gpt", "responses": "gpt", "messages": "claude"}
# id -> model; each has a lane of its own, named after it
MODELS = {
    "gpt": "openai:gpt-test",
    "claude": "anthropic:claude-test",
    "compatible": "acme:large",
    "down": "acme:down",
    "hasty": "acme:hasty",
    "unpriced": "acme:unpriced",
    "local": "llama:tiny",
}
PRICING = {model: RATES for name, model in MODELS.items() if name not in ("unpriced", "local")}
PRICING["acme:large"] = RATES | {"input_ultrafast": 5_000_000, "output_ultrafast": 20_000_000}
SDK_ERRORS = (openai.APIError, anthropic.APIError)
QUESTION = [{"role": "user", "content": "Hi"}]
BODIES = {
    "chat": {"messages": QUESTION, "max_completion_tokens": 100},
    "responses": {"input": "Hi", "max_output_tokens": 100},
    "messages": {"messages": QUESTION, "max_tokens": 100},
}


def routing_file(folder, upstream_url, *, health_threshold=10**6, **gateway):
    lanes = {name: {"base_url": f"{upstream_url}/v1", "format": "openai", "api_key_env": "LANE_KEY"} for name in MODELS}
    lanes["claude"] |= {"base_url": upstream_url, "format": "anthropic"}
    lanes["compatible"]["extra_fields"] = ["top_k"]
    lanes["down"]["base_url"] = f"http://127.0.0.1:{free_port()}/v1"
    lanes["hasty"]["timeout_seconds"] = 1.5
    del lanes["local"]["api_key_env"]
    catalog = [
        {"id": name, "model": model, "lane": name, "runtime": "local" if name == "local" else "managed"}
        for name, model in MODELS.items()
    ]
    catalog[2]["context_window"] = 4000
    settings = {"catalog": catalog, "pricing": PRICING, "lanes": lanes, "gateway": gateway}
    path = folder / f"{unique('routing')}.json"
    path.write_text(json.dumps(settings | {"health_threshold": health_threshold}))
    return str(path)


def routed_server(folder, config, **settings):
    return Server(folder, config=config, embedding_model="none", env={"LANE_KEY": KEY}, **settings)


def descriptor(*entries, ceiling=100_000, **fields):
    """One that only these catalog entries can take."""
    exclude = [name for name in MODELS if entries and name not in entries]
    asked = {"task_class": "chat", "budget_ceiling_microdollars": ceiling, "latency_tolerance_ms": 1000}
    return asked | {"exclude": exclude} | fields


class User:
    def __init__(self, server, budget=1_000_000, **key_options):
        self.server, self.spend = server, server.services.spend
        self.name = server.services.users.add(CONSOLE, unique("user"))
        self.key_name = f"{self.name}/router"
        self.key = server.services.keys.create(CONSOLE, self.name, name="router", **key_options)
        if budget is not None:
            self.spend.budgets.set(CONSOLE, self.key_name, budget)

    def route(self, *entries, server=None, **fields):
        with HttpRouterClient((server or self.server).url, self.key, timeout=60) as client:
            return client.route(descriptor(*entries, **fields))

    def grant(self, *entries, **fields):
        return self.route(*entries, **fields).grant.key

    def session(self, api, **fields):
        return sessions.opts(self.route(ENTRIES[api], **fields), f"{self.server.url}/v1", pricing=PRICING)

    def post(self, path, body, key=None, headers=None, server=None):
        """The status, headers and body, which is decoded if it is JSON."""
        content = body if isinstance(body, bytes) else json.dumps(body)
        headers = {"authorization": f"Bearer {key or self.key}"} | (headers or {})
        status, headers, reply = request((server or self.server).port, "POST", path, content, headers)
        return status, headers, json.loads(reply) if headers["content-type"].startswith("application/json") else reply

    def call(self, api, grant=None, server=None, **fields):
        return self.post(PATHS[api], BODIES[api] | fields, grant or self.grant(ENTRIES[api]), server=server)

    def calls(self):
        return list(self.spend.reports.calls(CONSOLE, Filter(user=self.name)))[::-1]

    def settled_call(self):
        [call] = wait_until(lambda: [call for call in self.calls() if call.state != "pending"], "a settlement", 30)
        return call

    def budget(self):
        return self.spend.budgets.get(CONSOLE, self.key_name)


@contextmanager
def sdk_method(api, config):
    """The SDK's own resource for an API, with its default retries."""
    maker = anthropic.Anthropic if api == "messages" else openai.OpenAI
    with maker(api_key=config.api_key, base_url=config.base_url) as client:
        yield client.chat.completions if api == "chat" else getattr(client, api)
