"""What is refused, and what is reserved for the rest."""

import json

import pytest

from tests.gateway.routed import APIS, BODIES, ENTRIES, PATHS, User
from tests.gateway.upstream import RATES, Script

PIXEL = "data:image/png;base64," + "A" * 200_000
LIMITS = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}


def said(*parts):
    return [{"role": "user", "content": list(parts)}]


def image(**source):
    return {"type": "image", "source": source}


STORED = [
    ("chat", {"store": True}, "store"),
    ("chat", {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "messages[0].audio"),
    ("chat", {"messages": said({"type": "file", "file": {"file_id": "f"}})}, "messages[0].content[0].file.file_id"),
    ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
    ("responses", {"conversation": "conv_1"}, "conversation"),
    ("responses", {"conversation": {}}, "conversation"),
    ("responses", {"prompt": {"id": "p"}}, "prompt"),
    ("responses", {"background": True}, "background"),
    ("responses", {"store": True}, "store"),
    ("responses", {"instructions": [{"id": "m"}]}, "instructions"),
    ("responses", {"input": [{"id": "msg_1"}]}, "input[0]"),
    ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
    ("responses", {"input": [{"type": "message", "id": "msg_1"}]}, "input[0].content"),
    ("responses", {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}, "input[0].encrypted_content"),
    ("responses", {"input": said({"type": "input_image", "file_id": "f"})}, "input[0].content[0].file_id"),
    (
        "responses",
        {"input": [{"type": "function_call_output", "output": [{"type": "input_file", "file_id": "f"}]}]},
        "input[0].output[0].file_id",
    ),
    (
        "responses",
        {"prompt_cache_options": {"comparison_response_id": "r"}},
        "prompt_cache_options.comparison_response_id",
    ),
    ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["v"]}]}, "tools[0].type"),
    ("messages", {"container": "c"}, "container"),
    ("messages", {"diagnostics": {"previous_message_id": "m"}}, "diagnostics.previous_message_id"),
    ("messages", {"messages": said({"type": "container_upload", "file_id": "f"})}, "messages[0].content[0].type"),
    (
        "messages",
        {"messages": said({"type": "tool_result", "content": [image(type="file", file_id="f")]})},
        "messages[0].content[0].content[0].source.type",
    ),
]
UNBOUNDED = [
    ("chat", {"prediction": {"type": "content", "content": "x"}}, "prediction"),
    ("chat", {"web_search_options": {}}, "web_search_options"),
    ("chat", {"modalities": ["text", "audio"]}, "modalities"),
    ("chat", {"service_tier": "priority"}, "service_tier"),
    ("chat", {"messages": said({"type": "input_audio", "input_audio": {}})}, "messages[0].content[0]"),
    ("chat", {"messages": said({"type": "file", "file": {"file_data": "x"}})}, "messages[0].content[0]"),
    (
        "chat",
        {"messages": said({"type": "image_url", "image_url": {"url": "data:application/pdf;base64,AA"}})},
        "messages[0].content[0].image_url",
    ),
    ("responses", {"tools": [{"type": "web_search"}]}, "tools[0].type"),
    ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, "tools[0].tools[0].type"),
    (
        "responses",
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        "tools[0].environment.type",
    ),
    ("responses", {"input": [{"type": "additional_tools", "tools": []}]}, "input[0].type"),
    ("responses", {"reasoning": {"mode": "pro"}}, "reasoning.mode"),
    ("responses", {"context_management": [{"type": "compaction"}]}, "context_management"),
    (
        "responses",
        {"input": said({"type": "input_image", "image_url": PIXEL[:30], "detail": "original"})},
        "input[0].content[0].image_url",
    ),
    ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools[0].type"),
    ("messages", {"mcp_servers": []}, "mcp_servers"),
    ("messages", {"speed": "fast"}, "speed"),
    ("messages", {"inference_geo": "us"}, "inference_geo"),
    ("messages", {"context_management": {"edits": [{"type": "compact_20260112"}]}}, "context_management.edits[0].type"),
    (
        "messages",
        {"messages": said({"type": "document", "source": {"type": "base64", "data": "AA"}})},
        "messages[0].content[0].source",
    ),
]
MALFORMED = [
    ("chat", {"best_of": 9}, "best_of"),
    ("chat", {"n": 0}, "n"),
    ("chat", {"n": "2"}, "n"),
    ("chat", {"max_tokens": -1}, "max_tokens"),
    ("chat", {"max_completion_tokens": True}, "max_completion_tokens"),
    ("chat", {"stream": "yes"}, "stream"),
    ("chat", {"messages": {"role": "user"}}, "messages"),
    ("chat", {"messages": [{"role": "user", "images": ["AA"]}]}, "messages[0].images"),
    ("responses", {"max_output_tokens": 1.5}, "max_output_tokens"),
    ("messages", {"max_tokens": 10**30}, "max_tokens"),
    ("messages", {"messages": ["Hi"]}, "messages[0]"),
]


@pytest.mark.parametrize(("api", "fields", "field"), STORED + UNBOUNDED + MALFORMED, ids=lambda v: str(v)[:40])
def test_a_refusal_names_the_field_and_costs_nothing(user, upstream, api, fields, field):
    status, headers, reply = user.call(api, **fields)
    assert (status, headers["x-should-retry"], reply["error"]["type"]) == (400, "false", "invalid_request_error")
    assert reply["error"]["message"].startswith(f"{field}: ")
    assert upstream.received == user.calls() == []


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b'{"a": "\xff"}', b'{"a":' + b"[" * 100_000], ids=len)
def test_a_body_that_is_no_json_object_is_refused(user, content):
    status, _, reply = user.post(PATHS["chat"], content, user.grant("gpt"))
    assert (status, reply["error"]["message"][:30]) == (400, "The body must be a JSON object")


def test_no_depth_of_nesting_breaks_the_gateway(user, upstream):
    upstream.script = Script(raw=(400, {}, b"{}"))
    grant = user.grant("claude")
    for depth in range(900, 1000, 3):
        content = b'{"max_tokens": 1, "thinking": {"type": %b}}' % (b"[" * depth + b"]" * depth)
        assert user.post(PATHS["messages"], content, grant)[0] == 400
    assert user.budget().spent_microdollars == 0


def test_a_body_over_the_limit_is_refused_unread(user):
    assert user.post(PATHS["chat"], b"", user.grant("gpt"), {"content-length": str(33 * 2**20)})[0] == 413


def test_a_grant_serves_one_model_in_its_own_format(user, upstream):
    grant = user.grant("gpt")
    assert user.call("chat", grant, model="gpt-dear")[0] == 403
    status, _, reply = user.call("messages", grant)
    assert status == 400
    assert "Call /v1/chat/completions or /v1/responses" in reply["error"]["message"]
    assert user.post("/v1/files", {}, grant)[0] == 404
    assert upstream.received == []
    assert user.call("chat", grant, model="gpt-test")[0] == 200


def test_the_upstream_reads_the_body_that_was_checked(user, upstream):
    twice = b'{"messages": [], "max_tokens": 99999, "model": "gpt-dear", "max_tokens": 5, "model": "gpt-test"}'
    assert user.post(PATHS["chat"], twice, user.grant("gpt"))[0] == 200
    pinned = {"store": False, "service_tier": "default"}
    assert upstream.received[0].body == {"messages": [], "model": "gpt-test", "max_tokens": 5} | pinned


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("asked", [None, 5000])
def test_the_output_limit_is_what_the_grant_can_pay_for(user, upstream, api, asked):
    upstream.script = Script(output=10**6)
    status, headers, _ = user.call(api, user.grant(ENTRIES[api], ceiling=10_000), **{LIMITS[api]: asked})
    assert status == 200
    assert 800 < int(headers["x-mimir-output-limit"]) == upstream.received[0].body[LIMITS[api]] < 1000
    assert 10_000 - 11 < int(headers["x-mimir-reserved"]) <= 10_000
    assert upstream.bill == user.budget().spent_microdollars <= 10_000


@pytest.mark.parametrize("api", APIS)
def test_a_limit_that_is_affordable_stands(user, upstream, api):
    assert "x-mimir-output-limit" not in user.call(api)[1]
    assert upstream.received[0].body[LIMITS[api]] == 100


def test_a_limit_that_the_gateway_sets_fits_in_the_window(user):
    def limit(text):
        reply = user.call("chat", user.grant("compatible"), messages=[{"content": text}], max_completion_tokens=None)
        return int(reply[1]["x-mimir-output-limit"])

    assert 3600 < limit("Hi") < 4000 - 256
    assert limit("word " * 2000) == 1000


def test_every_choice_is_paid_for(user, upstream):
    upstream.script = Script(output=10**6)
    _, headers, _ = user.call("chat", user.grant("gpt", ceiling=5000), n=8)
    assert int(headers["x-mimir-output-limit"]) < 50
    assert 3000 < upstream.bill <= 5000


def test_a_server_that_may_ignore_the_new_limit_gets_the_old_one(user, upstream):
    user.call("chat", user.grant("compatible"), top_k=5)
    assert upstream.received[0].body == {
        "messages": BODIES["chat"]["messages"],
        "model": "large",
        "max_tokens": 100,
        "top_k": 5,
    }


def test_thinking_stays_within_a_lowered_limit(user, upstream):
    fields = {"max_tokens": 20_000, "thinking": {"type": "enabled", "budget_tokens": 16_000}}
    assert user.call("messages", user.grant("claude", ceiling=30_000), **fields)[0] == 200
    assert user.call("messages", user.grant("claude", ceiling=10_000), **fields)[0] == 402
    assert len(upstream.received) == 1


def test_input_is_reserved_at_the_dearest_rate_that_can_apply(user):
    text = "é" * 2000
    for cache, rate in [(None, "input"), ({"type": "ephemeral"}, "cache_write"), ({"ttl": "1h"}, "cache_write_1h")]:
        content = json.dumps(
            {"messages": said({"type": "text", "text": text}), "max_tokens": 0, "cache_control": cache}
        )
        escaped = content.replace("1h", "1\\u0068").encode()
        reserved = int(user.post(PATHS["messages"], escaped, user.grant("claude"))[1]["x-mimir-reserved"])
        assert 4256 < reserved * 10**6 / RATES[rate] < 4500


def reserved_tokens(user, **fields):
    return int(user.call("messages", max_tokens=0, **fields)[1]["x-mimir-reserved"]) * 10**6 / RATES["input"]


def test_each_reference_to_a_tool_counts_as_its_definition(user):
    tools = [{"name": "big", "description": "x" * 3000, "defer_loading": True}]
    found = {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "big"}] * 9}
    assert 30_000 < reserved_tokens(user, tools=tools, messages=said(found)) < 34_000


def test_input_that_grows_before_it_is_tokenized_counts_as_grown(user):
    assert reserved_tokens(user, system="\ufdfa" * 500) > 33 * 500  # NFKC makes it 18 letters
    numbers = {"type": "tool_use", "input": {"all": [1] * 2000}}
    assert reserved_tokens(user, messages=said(numbers)) > len(json.dumps(numbers))


@pytest.mark.parametrize(("reported", "cost"), [(None, 700), ("default", 351), ("ultrafast", 700)])
def test_a_dearer_tier_is_billed_unless_the_provider_says_otherwise(user, upstream, reported, cost):
    reply = {"usage": {"prompt_tokens": 100, "completion_tokens": 10}, "service_tier": reported}
    upstream.script = Script(raw=(200, {}, json.dumps(reply).encode()))
    assert user.call("chat", user.grant("compatible"), service_tier="ultrafast")[1]["x-mimir-cost"] == str(cost)


def test_an_image_counts_as_the_providers_largest_whatever_its_bytes(user):
    for source in ({"type": "base64", "data": PIXEL}, {"type": "url", "url": "https://example.com/a.png"}):
        reserved = int(user.call("messages", messages=said(image(**source)), max_tokens=0)[1]["x-mimir-reserved"])
        assert 5256 < reserved * 10**6 / RATES["input"] < 5500


def test_a_free_model_needs_no_budget_and_no_bound(gateways, upstream):
    user = User(gateways("sqlite"), budget=None)
    grant, recording = user.grant("local"), said({"type": "input_audio", "input_audio": {}})
    status, headers, _ = user.call("chat", grant, messages=recording, max_completion_tokens=None, service_tier="flex")
    assert (status, headers["x-mimir-cost"], headers["x-mimir-output-limit"]) == (200, "0", None)
    assert {"max_tokens", "max_completion_tokens"}.isdisjoint(upstream.received[0].body)
    assert "authorization" not in upstream.received[0].headers
    linked = said({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}})
    assert "inside the server's network" in user.call("chat", grant, messages=linked)[2]["error"]["message"]
