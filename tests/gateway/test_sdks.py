"""Route, sessions.opts, an unmodified SDK, the gateway, the provider and the ledger."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anthropic
import msgspec
import pytest

from tests.gateway.routed import APIS, BODIES, QUESTION, SDK_ERRORS, sdk_method
from tests.gateway.upstream import KEY, Script

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}},
    "responses": {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False},
    "messages": {"name": "weather", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
}


def ask(api, config, streams=False, **fields):
    fields = BODIES[api] | {"model": config.model, "metadata": config.metadata} | fields
    with sdk_method(api, config) as method:
        if not streams:
            return method.create(**fields)
        with method.stream(**fields) as stream:
            final = {"chat": "completion", "responses": "response", "messages": "message"}[api]
            return getattr(stream, f"get_final_{final}")()


def text_of(api, reply):
    if api == "chat":
        return reply.choices[0].message.content
    return reply.output_text if api == "responses" else reply.content[0].text


def tool_turn(api, reply):
    """The tool's arguments, and the next request as the providers' guides build it."""
    if api == "chat":
        message = reply.choices[0].message
        result = {"role": "tool", "tool_call_id": "call_1", "content": "Rain"}
        return json.loads(message.tool_calls[0].function.arguments), {"messages": [*QUESTION, message, result]}
    if api == "responses":
        result = {"type": "function_call_output", "call_id": "call_1", "output": "Rain"}
        return json.loads(reply.output[0].arguments), {"input": [*QUESTION, *reply.output, result]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Rain"}]}
    return reply.content[0].input, {"messages": [*QUESTION, {"role": "assistant", "content": reply.content}, result]}


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_loop_with_cache_usage_is_billed_as_the_provider_bills_it(any_user, upstream, api, streams):
    options = any_user.session(api, workflow_id="trip", step_id="forecast")
    config = options.model_config
    upstream.script = Script(cache_write=203)
    arguments, next_turn = tool_turn(api, ask(api, config, streams, tools=[TOOLS[api]]))
    upstream.script = Script(cache_read=203)
    answer = ask(api, config, streams, **next_turn)

    assert (arguments, text_of(api, answer)) == ({"city": "Oslo"}, "Hello wörld")
    first, second = any_user.calls()
    assert (first.cost_microdollars, second.cost_microdollars) == (857, 274)
    assert any_user.budget().spent_microdollars == upstream.bill == 857 + 274
    assert (first.usage["cache_creation_input_tokens"], second.usage["cache_read_input_tokens"]) == (203, 203)
    assert (second.state, second.workflow_id, second.step_id) == ("settled", "trip", "forecast")
    assert (second.decision_id, second.request_id) == (
        config.metadata["decision_id"],
        config.metadata["mimir_request_id"],
    )
    assert upstream.received[0].body["model"] == config.model.partition(":")[2]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("suffix", ["", "/v1"])
def test_either_form_of_the_address_suits_every_sdk(user, api, suffix):
    config = msgspec.structs.replace(user.session(api).model_config, base_url=user.server.url + suffix)
    assert text_of(api, ask(api, config)) == "Hello wörld"


@pytest.mark.parametrize("asks", [False, True])
def test_the_usage_chunk_reaches_only_a_caller_that_asked_for_it(user, upstream, asks):
    config = user.session("chat").model_config
    with sdk_method("chat", config) as method:
        options = {"stream_options": {"include_usage": True}} if asks else {}
        chunks = list(method.create(model=config.model, stream=True, **BODIES["chat"], **options))
    assert sum(not chunk.choices for chunk in chunks) == asks
    assert user.calls()[0].cost_microdollars == upstream.bill


@pytest.mark.parametrize("api", APIS)
def test_a_refusal_is_in_the_providers_shape_and_is_not_retried(user, upstream, api):
    with pytest.raises(SDK_ERRORS, match=r"the grant has \$0\.0001 left") as caught:
        ask(api, user.session(api, ceiling=100).model_config)
    error = caught.value
    assert (error.status_code, error.request.headers["x-stainless-retry-count"]) == (402, "0")
    if api == "messages":
        assert (error.body["type"], error.body["error"]["type"]) == ("error", "billing_error")
    else:
        assert (error.type, error.code) == ("insufficient_quota", "budget_exceeded")
    assert upstream.received == user.calls() == []


@pytest.mark.parametrize("api", APIS)
def test_an_sdk_raises_on_a_cut_stream(user, upstream, api):
    upstream.script = Script(cut_after=3)
    with pytest.raises(SDK_ERRORS, match="stopped before the reply was whole"):
        ask(api, user.session(api).model_config, streams=True)
    [call] = user.calls()
    assert (call.state, call.basis) == ("cut", "estimated")
    assert 0 < user.budget().spent_microdollars == call.cost_microdollars < call.reserved_microdollars


@pytest.mark.parametrize("api", APIS)
def test_only_known_headers_pass_either_way(user, upstream, api):
    config = user.session(api).model_config
    extra = {"openai-project": "p", "anthropic-workspace-id": "w", "cookie": "c=1"}
    extra["anthropic-beta"] = "files-api-2025-04-14, interleaved-thinking-2025-05-14"
    with sdk_method(api, config) as method:
        for _ in range(2):
            reply = method.with_raw_response.create(model=config.model, extra_headers=extra, **BODIES[api])
    plain = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
    sent = {name: text for name, text in upstream.received[1].headers.items() if name not in plain}
    version = reply.http_request.headers.get("anthropic-version")
    anthropics = {"anthropic-version": version, "anthropic-beta": "interleaved-thinking-2025-05-14"}
    assert sent == (anthropics | {"x-api-key": KEY} if api == "messages" else {"authorization": f"Bearer {KEY}"})
    assert reply.headers["x-request-id"] == "req_1"
    assert {"openai-organization", "set-cookie"}.isdisjoint(reply.headers)
    assert int(reply.headers["x-mimir-cost"]) * 2 == upstream.bill


def test_anthropics_tool_runner_goes_on_without_a_thread(user, upstream):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """The forecast."""
        return f"Rain in {city}"

    config = user.session("messages").model_config
    with anthropic.Anthropic(api_key=config.api_key, base_url=config.base_url) as client:
        turns = {"model": config.model, "tools": [weather], "max_iterations": 2} | BODIES["messages"]
        assert len(list(client.beta.messages.tool_runner(**turns))) == 2
    assert ["thread" in each.body for each in upstream.received] == [False, False]
    assert b"Rain in Oslo" in upstream.received[1].content
    assert user.budget().spent_microdollars == upstream.bill


def test_the_example_runs(user):
    example = Path(__file__).parents[2] / "examples/routed_grants.py"
    environment = os.environ | {"ROUTER_URL": user.server.url, "ROUTER_KEY": user.key}
    done = subprocess.run([sys.executable, example], env=environment, capture_output=True, text=True, check=True)
    assert "placed on llama:tiny by rd_" in done.stdout
    assert "after turn 8: max_turns" in done.stdout
    assert "mimir_grant_" not in done.stdout
