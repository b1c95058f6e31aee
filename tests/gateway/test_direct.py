"""Calling models with a Mimir key."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anthropic
import openai
import pytest
from google import genai

from mimir.access.caller import CONSOLE
from mimir.spend.reports import Filter
from tests.gateway.direct import FORMATS, Caller, path_and_body
from tests.gateway.routed import QUESTION
from tests.gateway.upstream import KEY, Script
from tests.support.harness import request, wait_until


def gemini_client(caller, key=None):
    return genai.Client(api_key=key or caller.key, http_options={"base_url": caller.server.url})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_a_key_calls_a_model_by_name_and_pays_the_providers_bill(caller, upstream, format, stream):
    upstream.script = Script(cache_read=203)
    status, _, reply = caller.ask(format, stream=stream, headers={"x-mimir-repo": "git@github.com:acme/shop.git"})
    assert (status, "Hello" in str(reply)) == (200, True)
    [call] = caller.calls()
    assert (call.state, call.basis, call.repo) == ("settled", "exact", "github.com/acme/shop")
    assert call.cost_microdollars == caller.budget().spent_microdollars == upstream.bill == 274
    assert caller.spend.reports.decision(CONSOLE, call.decision_id)
    assert KEY in str(upstream.received[0].headers)
    assert caller.key not in str(upstream.received[0].headers)


def test_one_key_serves_several_models_under_their_usual_names(caller, upstream):
    for name in ("claude-test", "anthropic/claude-test", "anthropic:claude-test", "claude-test[1m]", "claude-twin"):
        assert caller.ask("messages", model=name)[0] == 200
    assert [each.body["model"] for each in upstream.received] == ["claude-test"] * 4 + ["claude-twin"]


def test_a_repository_may_follow_the_key(caller):
    assert caller.ask("chat", key=f"{caller.key}@github.com/acme/caf%C3%A9")[0] == 200
    assert caller.calls()[0].repo == "github.com/acme/café"


def test_googles_sdk_generates_streams_and_raises(caller, upstream):
    with gemini_client(caller) as client:
        asked = {"model": "gemini-test", "contents": "Hi"}
        assert client.models.generate_content(**asked).text == "Hello wörld"
        assert "".join(chunk.text for chunk in client.models.generate_content_stream(**asked)) == "Hello wörld"
        assert caller.budget().spent_microdollars == upstream.bill
        upstream.script = Script(cut_after=3)
        with pytest.raises(genai.errors.APIError, match="stopped before the reply was whole"):
            list(client.models.generate_content_stream(**asked))
        with pytest.raises(genai.errors.ClientError, match=r"no model called gemini-tset\. Try gemini-test"):
            client.models.generate_content(model="gemini-tset", contents="Hi")
    assert upstream.received[1].path == "/gemini/v1beta/models/gemini-test:streamGenerateContent?alt=sse"


def test_each_sdk_lists_the_models_of_its_format(caller):
    with openai.OpenAI(api_key=caller.key, base_url=f"{caller.server.url}/v1") as client:
        assert [model.id for model in client.models.list()] == ["gpt-test", "twin", "patchy", "tiny", "auto", "coding"]
    with anthropic.Anthropic(api_key=caller.key, base_url=caller.server.url) as client:
        assert [model.id for model in client.models.list()][:2] == ["claude-test", "claude-twin"]
    with gemini_client(caller) as client:
        assert next(iter(client.models.list())).name == "models/gemini-test"
    assert request(caller.server.port, "GET", "/v1/models")[0] == 401


def test_each_sdk_counts_tokens_for_nothing(caller, upstream):
    upstream.script = Script(raw=(200, {}, b'{"input_tokens": 9, "totalTokens": 9}'))
    with anthropic.Anthropic(api_key=caller.key, base_url=caller.server.url) as client:
        assert client.messages.count_tokens(model="anthropic/claude-test", messages=QUESTION).input_tokens == 9
    with openai.OpenAI(api_key=caller.key, base_url=f"{caller.server.url}/v1") as client:
        assert client.responses.input_tokens.count(model="gpt-test", input="Hi").input_tokens == 9
        with pytest.raises(openai.BadRequestError, match="previous_response_id"):
            client.responses.input_tokens.count(model="gpt-test", previous_response_id="resp_1")
    with gemini_client(caller) as client:
        assert client.models.count_tokens(model="gemini-test", contents="Hi").total_tokens == 9
    assert upstream.received[0].body == {"model": "claude-test", "messages": QUESTION}
    assert [each.path.rpartition("/")[2] for each in upstream.received] == [
        "count_tokens",
        "input_tokens",
        "gemini-test:countTokens",
    ]
    assert caller.calls() == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_spent_budget_is_refused_in_the_formats_shape(direct_gateway, upstream, format):
    caller = Caller(direct_gateway)
    caller.spend.budgets.set(CONSOLE, caller.key_name, 100, "month")
    status, headers, reply = caller.ask(format)
    assert (status, headers["x-should-retry"], upstream.received) == (402, "false", [])
    assert "monthly budget" in reply["error"]["message"]
    assert "It renews on" in reply["error"]["message"]
    kind = reply["error"].get("type") or reply["error"]["status"]
    assert kind == {"messages": "billing_error", "gemini": "FAILED_PRECONDITION"}.get(format, "insufficient_quota")


def test_a_key_with_no_budget_gets_only_free_models(direct_gateway, upstream):
    caller = Caller(direct_gateway, budget=None)
    assert (caller.ask("chat")[0], caller.ask("chat", model="tiny")[0]) == (402, 200)
    assert Caller(direct_gateway, budget=None, read_only=True).ask("chat", model="tiny")[0] == 403


def test_a_revoked_key_is_refused_at_its_next_call(caller, upstream):
    assert caller.ask("chat")[0] == 200
    caller.server.services.keys.revoke(CONSOLE, caller.key_name)
    assert caller.ask("chat")[0] == caller.ask("chat")[0] == 401
    assert caller.post("/v1/messages/count_tokens", {"model": "claude-test"})[0] == 401
    assert len(upstream.received) == 1


def test_a_refusal_is_on_record_with_its_remedy(caller):
    assert "[[catalog]]" in caller.ask("messages", model="claude-next")[2]["error"]["message"]
    assert "formats are not translated" in caller.ask("messages", model="gpt-test")[2]["error"]["message"]
    assert caller.ask("messages", container="c")[0] == caller.post("/v1/messages", {})[0] == 400
    refusals = partial(caller.spend.reports.refusals, CONSOLE, Filter(user=caller.name), 9)
    wait_until(lambda: sum(each.times for each in refusals()) == 4, "the refusals", 30)


def test_a_gemini_stream_must_ask_for_events(caller):
    path, body = path_and_body("gemini", stream=True)
    assert caller.post(path.removesuffix("?alt=sse"), body)[2]["error"]["message"].startswith("alt: ")


def test_a_call_waits_for_the_money_that_another_is_holding(direct_gateway, upstream):
    caller = Caller(direct_gateway, budget=15_000)
    upstream.script = Script(gate=threading.Event())
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(caller.ask, "chat", limit=1000) for _ in range(2)]
        wait_until(lambda: upstream.received, "the first call")
        assert caller.ask("chat", n=0)[0] == 400  # a round trip, which gives the second call time to arrive
        assert len(upstream.received) == 1
        upstream.script.gate.set()
        assert [call.result()[0] for call in calls] == [200, 200]
    assert [each.body["max_completion_tokens"] for each in upstream.received] == [1000, 1000]


def test_parallel_subagents_fit_in_a_small_budget(direct_gateway, upstream):
    caller = Caller(direct_gateway, budget=1_500_000)  # one call's worst case is $1.28
    upstream.script = Script(gate=threading.Event())
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(caller.ask, "messages", limit=128_000) for _ in range(5)]
        wait_until(lambda: len(upstream.received) == 5, "all the calls to be in flight", 20)
        upstream.script.gate.set()
    assert {call.result()[0] for call in calls} == {200}
    assert min(each.body["max_tokens"] for each in upstream.received) >= 16_000


def turn(opening, *more):
    return [{"role": "user", "content": [{"type": "text", "text": opening}]}, *more]


def test_a_task_class_gets_the_cheapest_model_that_fits_and_a_conversation_stays_on_it(caller):
    def model(messages, **fields):
        return caller.ask("chat", model="coding", messages=messages, **fields)[1]["x-mimir-model"]

    tools = [{"type": "function", "function": {"name": "weather"}}]
    assert model(turn("Explain")) == "llama:tiny"
    assert model(turn("Fix it"), tools=tools) == "openai:gpt-test"
    later = turn("Fix it", {"role": "assistant", "content": "Done."}, *QUESTION)
    later[0]["content"][0]["cache_control"] = {"type": "ephemeral"}
    assert model(later) == "openai:gpt-test"
    assert model(later, headers={"x-mimir-conversation": "another"}) == "llama:tiny"
    session = {"x-claude-code-session-id": "s1"}
    assert model(turn("One"), tools=tools, headers=session) == model(turn("Two"), headers=session) == "openai:gpt-test"
