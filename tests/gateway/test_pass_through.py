"""What a Mimir key may send: all but what reaches another caller's state or costs without bound."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.contract.errors import ServiceError
from mimir.pricing import Price, Pricing
from mimir.routing.catalog import Entry
from mimir.server.gateway.formats import FORMATS
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.outgoing import Outgoing
from mimir.server.gateway.request import ModelRequest
from mimir.spend.config import Lane, Target
from tests.gateway.direct import Caller
from tests.gateway.test_requests import STORED, said
from tests.gateway.upstream import RATES, SEARCH_FEE, Script

PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AA"}}
FUNCTIONS = {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}
PASSED = [
    ("chat", {"thinking": {"type": "enabled"}, "reasoning": {"effort": "low"}, "top_k": 5}),
    ("chat", {"service_tier": "flex"}),
    ("chat", {"messages": [{"role": "user", "content": [{"type": "next_year"}], "prefix": True}]}),
    ("responses", {"client_metadata": {"turn_id": "t"}, "tools": [{"type": "computer"}, {"type": "tool_search"}]}),
    ("responses", {"input": [{"type": "additional_tools", "role": "developer", "tools": [FUNCTIONS]}]}),
    ("responses", {"input": [{"type": "web_search_call", "status": "completed"}, {"type": "compaction_trigger"}]}),
    ("responses", {"input": [{"type": "computer_call_output", "output": {"image_url": "data:image/png;base64,AA"}}]}),
    ("messages", {"messages": [{"role": "system", "content": "Hi", "output_config": {"effort": "low"}}]}),
    ("messages", {"next_week": {"a": [1]}, "tools": [{"type": "wait_20261101", "name": "wait"}], "mcp_servers": []}),
    ("messages", {"messages": said({"type": "server_tool_use"}, {"type": "web_search_tool_result", "content": []})}),
    ("messages", {"messages": said({"type": "tool_result", "content": [PDF]})}),
    ("gemini", {"labels": {"team": "a"}, "tools": [{"urlContext": {}}]}),
]
OWN_FILE = {"file_data": {"file_uri": "https://generativelanguage.googleapis.com/v1beta/files/abc"}}
SANDBOX = {"type": "code_execution_20250825", "name": "code_execution"}
DENIED = [
    ("chat", {"models": ["dear"]}, "models"),
    ("chat", {"plugins": [{"id": "web"}]}, "plugins"),
    ("chat", {"n_predict": -1}, "n_predict"),
    ("chat", {"best_of": 9}, "best_of"),
    ("chat", {"modalities": ["text", "audio"]}, "modalities"),
    ("chat", {"tools": [{"type": "browser_search"}]}, "tools[0].type"),
    ("chat", {"extra_body": {"google": {"cached_content": "c"}}}, "extra_body.google.cached_content"),
    ("chat", {"model": "twin", "messages": said({"type": "file", "file": {}})}, "messages[0].content[0]"),
    (
        "chat",
        {"model": "tiny", "messages": said({"type": "video_url", "video_url": {"url": "https://example.com/a"}})},
        "messages[0].content[0].video_url",
    ),
    ("responses", {"tools": [{"type": "image_generation"}]}, "tools[0].type"),
    ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "input[0].tools[0].type"),
    (
        "responses",
        {"input": [{"type": "computer_call_output", "output": {"file_id": "f"}}]},
        "input[0].output.file_id",
    ),
    ("messages", {"tools": [SANDBOX]}, "tools[0].type"),
    (
        "messages",
        {"messages": said({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SANDBOX}})},
        "messages[0].content[0].tool.definition.type",
    ),
    ("messages", {"mcp_servers": [{"url": "https://example.com"}]}, "mcp_servers"),
    ("messages", {"billing_policy": {"bill_to": "user_profile"}}, "billing_policy.bill_to"),
    ("gemini", {"cachedContent": "cachedContents/a"}, "cachedContent"),
    ("gemini", {"cached_content": "cachedContents/a"}, "cachedContent"),
    ("gemini", {"tools": {"file_search": {}}}, "tools[0].fileSearch"),
    ("gemini", {"tools": [{"codeExecution": {}}]}, "tools[0].codeExecution"),
    ("gemini", {"contents": {"parts": OWN_FILE}}, "contents[0].parts[0].fileData.fileUri"),
    ("gemini", {"generation_config": {"response_modalities": ["IMAGE"]}}, "generationConfig.responseModalities"),
]
SEARCH_TOOLS = {
    "messages": {"type": "web_search_20250305", "name": "web_search", "max_uses": 8},
    "responses": {"type": "web_search"},
    "gemini": {"googleSearch": {}},
}


@pytest.mark.parametrize(("format", "fields"), PASSED, ids=lambda value: str(value)[:40])
def test_what_the_gateway_does_not_know_passes_unchanged(caller, upstream, format, fields):
    upstream.script = Script(is_lenient=True)
    assert caller.ask(format, **fields)[0] == 200
    assert fields.items() <= upstream.received[0].body.items()
    assert caller.budget().spent_microdollars == upstream.bill


@pytest.mark.parametrize(("format", "fields", "field"), STORED + DENIED, ids=lambda value: str(value)[:40])
def test_what_is_denied_is_named_and_costs_nothing(caller, upstream, format, fields, field):
    status, _, reply = caller.ask(format, **fields)
    assert (status, reply["error"]["message"].partition(": ")[0]) == (400, field)
    assert upstream.received == caller.calls() == []


def test_beta_headers_pass_and_those_that_choose_an_account_do_not(caller, upstream):
    passed = {"anthropic-beta": "next-week-2027-01-09,effort-2025-11-24", "anthropic-next": "1"}
    caller.ask("messages", headers=passed | {"anthropic-workspace-id": "w", "cookie": "c=1"})
    codex = {"openai-beta": "next", "x-codex-beta-features": "b"}
    caller.ask("responses", headers=codex | {"openai-project": "p", "x-codex-exclude": "usage"})
    to_anthropic, to_openai = (each.headers for each in upstream.received)
    assert passed.items() <= to_anthropic.items()
    assert codex.items() <= to_openai.items()
    assert {"anthropic-workspace-id", "cookie", "openai-project", "x-codex-exclude"}.isdisjoint(
        to_anthropic | to_openai
    )


def test_a_pdf_reserves_the_whole_context_window(caller):
    reserved = int(caller.ask("messages", messages=said(PDF), limit=0)[1]["x-mimir-reserved"])
    assert reserved == -(-200_000 * RATES["input"] // 10**6)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", SEARCH_TOOLS)
def test_web_search_is_reserved_for_limited_and_billed(caller, upstream, format, stream):
    upstream.script = Script(searches=5, input=90_000 if format != "gemini" else 21)
    status, headers, _ = caller.ask(format, stream=stream, tools=[SEARCH_TOOLS[format]])
    [call], sent = caller.calls(), upstream.received[0].body
    assert (status, call.state, call.basis) == (200, "settled", "exact")
    assert 5 * SEARCH_FEE < call.cost_microdollars == upstream.bill <= int(headers["x-mimir-reserved"])
    assert format == "gemini" or (sent.get("max_tool_calls") or sent["tools"][0]["max_uses"]) == 5


def test_a_lower_limit_on_searches_stands(caller, upstream):
    caller.ask("messages", tools=[SEARCH_TOOLS["messages"] | {"max_uses": 2}])
    caller.ask("responses", tools=[SEARCH_TOOLS["responses"]], max_tool_calls=2)
    assert (upstream.received[0].body["tools"][0]["max_uses"], upstream.received[1].body["max_tool_calls"]) == (2, 2)


def test_a_call_gets_one_search_when_its_budget_cannot_pay_for_more(direct_gateway, caller, upstream):
    ample = int(caller.ask("responses", tools=[SEARCH_TOOLS["responses"]])[1]["x-mimir-reserved"])
    status, headers, _ = Caller(direct_gateway, budget=ample // 2).ask("responses", tools=[SEARCH_TOOLS["responses"]])
    assert (status, [each.body["max_tool_calls"] for each in upstream.received]) == (200, [5, 1])
    assert SEARCH_FEE < int(headers["x-mimir-reserved"]) < ample // 4


@pytest.mark.parametrize(
    "fields",
    [
        {"models": ["anthropic/claude-sonnet-4.5"]},
        {"plugins": [{"id": "web"}]},
        {"tools": [{"type": "openrouter:web_search"}]},
        {"web_search_options": {}},
        {"messages": said({"type": "file", "file": {"file_data": "data:application/pdf;base64,AA"}})},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_free_model_on_openrouter_is_no_way_to_what_it_charges_for(fields):
    model = "openrouter:acme/small:free"
    target = Target(Entry("a", model, "a", "managed"), Lane("http://127.0.0.1", "openai"), Pricing().price(model))
    chat = next(format for format in FORMATS if "/v1/chat/completions" in format.endpoints[0].paths)

    def outgoing(body):
        inspection = Inspection(is_strict=False, max_searches=5)
        return Outgoing(ModelRequest(chat, chat.endpoints[0], {}, None, json.dumps(body).encode(), inspection), target)

    assert not outgoing({}).is_paid
    with pytest.raises(ServiceError, match=r"cannot be bounded|OpenRouter charges"):
        outgoing(fields)


def test_a_search_model_is_billed_its_one_search(caller, upstream):
    caller.ask("chat", web_search_options={})
    assert caller.budget().spent_microdollars == upstream.bill + SEARCH_FEE


@pytest.mark.parametrize("extra", [{"server_tool_use": {"hologram_requests": 1}}, {"service_tier": "platinum"}])
def test_usage_with_no_rate_is_charged_near_its_worth_and_marked(caller, upstream, extra):
    usage = {"input_tokens": 100, "output_tokens": 10} | extra
    upstream.script = Script(raw=(200, {}, json.dumps({"type": "message", "content": [], "usage": usage}).encode()))
    caller.ask("messages", limit=50_000)
    [call] = caller.calls()
    assert (call.basis, bool(call.missing)) == ("unpriced", True)
    assert 351 <= call.cost_microdollars < call.reserved_microdollars / 20


def places(value):
    """Each container in a request, with each of its keys or indexes."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.sampled_from([case[1] for case in PASSED + DENIED + STORED]), st.booleans(), st.data())
def test_a_request_with_any_value_anywhere_is_forwarded_or_refused_by_name(fields, is_strict, data):
    body = json.loads(json.dumps({"thinking": {}, "metadata": {}, "stream": True, "stream_options": {}} | fields))
    container, key = data.draw(st.sampled_from(list(places(body))))
    container[key] = data.draw(
        st.sampled_from([None, True, -1, "x", [], [1], [{}], {}, {"type": []}, {"content": [1]}])
    )
    target = Target(Entry("a", "acme:a", "a", "managed"), Lane("http://127.0.0.1", "openai"), Price("a", RATES, 9000))
    for format in FORMATS:
        inspection = Inspection(is_strict=is_strict, max_searches=5)
        try:
            request = ModelRequest(format, format.endpoints[0], {}, None, json.dumps(body).encode(), inspection)
            outgoing = Outgoing(request, target)
        except ServiceError as refusal:
            assert str(refusal).partition(": ")[0].partition("[")[0].partition(".")[0].isidentifier()
        else:
            assert outgoing.demand(100).input_tokens > 0
            assert isinstance(request.conversation, str)
            assert json.loads(outgoing.encode(50, 1)[0])
