"""What a reply costs when it is cut, when its counts are false, and when it will not stop."""

import itertools
import json
import threading
import time

import pytest

from mimir.server.gateway import progress
from mimir.server.gateway.formats.anthropic import Messages
from mimir.server.gateway.meter import Meter
from tests.gateway.direct import FORMATS, Caller
from tests.gateway.upstream import RATES, Script, sse
from tests.support.harness import wait_until

DONE = b"data: [DONE]\n\n"
STOP = sse({"choices": [{"delta": {}, "finish_reason": "stop"}]})


def text(words):
    return sse({"choices": [{"delta": {"content": words}}]})


def counts(output, prompt=50):
    return sse({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": output}})


@pytest.mark.parametrize("format", FORMATS)
def test_leaving_a_stream_costs_about_what_was_used(caller, upstream, format):
    upstream.script = Script(input=9, cache_read=12, output=1, gate=threading.Event(), gate_after=4)
    caller.leave_after(b"Hello", format, limit=128_000)
    call = caller.settled_call()
    assert (call.state, call.basis) == ("cut", "estimated")
    assert upstream.bill <= call.cost_microdollars < call.reserved_microdollars / 50
    if format in ("messages", "gemini"):  # which report their input at the start
        assert (call.usage["input_tokens"], call.usage["cache_read_input_tokens"]) == (9, 12)


def test_leaving_after_the_last_word_still_gets_the_true_counts(caller, upstream):
    upstream.script = Script(gate=threading.Event(), gate_after=4)
    caller.leave_after(b'"stop"', "chat")
    upstream.script.gate.set()
    assert (caller.settled_call().basis, caller.budget().spent_microdollars) == ("exact", upstream.bill)


@pytest.mark.parametrize("fields", [{}, {"reasoning_effort": "high"}])
def test_a_wait_for_the_first_word_is_charged_only_where_the_model_may_reason(caller, upstream, fields):
    def slow_start():
        time.sleep(0.1)
        yield text("Hello")

    upstream.script = Script(raw=(200, {}, slow_start()))
    caller.ask("chat", stream=True, limit=4000, **fields)
    output = caller.settled_call().output_tokens
    assert output >= 23 if fields else output == 3


def test_reasoning_that_a_stream_hides_is_estimated_by_its_time(monkeypatch):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    meter = Meter(Messages(), progress.Progress(choices=1, is_thinking=False))
    for now[0], kind in [(5, "thinking"), (15, "text"), (99, "text")]:
        meter.read_chunk(sse({"type": "content_block_start", "content_block": {"type": kind}}))
    assert meter.progress.estimated_output() == 10 * 200


@pytest.mark.parametrize(
    ("events", "least_output"),
    [
        ([*[text(" word")] * 500, STOP, counts(0), DONE], 500),
        ([*[text(" word")] * 500, STOP, counts(3), DONE], 500),
        ([text("字" * 900), STOP, counts(20), DONE], 900),
        ([text("Hi"), counts(900), STOP, counts(0), DONE], 900),
        ([text("Hi"), counts(900), STOP, counts(900, prompt=0), DONE], 900),
        ([counts(0), *[text(" word")] * 500, STOP, DONE], 500),
    ],
    ids=["none", "too few", "too few without spaces", "taken back", "input taken back", "only at the start"],
)
def test_counts_that_the_stream_contradicts_are_not_believed(caller, upstream, events, least_output):
    upstream.script = Script(raw=(200, {}, events))
    caller.ask("chat", stream=True, limit=4000)
    call = caller.settled_call()
    assert (call.basis, call.input_tokens) == ("estimated", 50)
    assert least_output <= call.output_tokens < 4000


def test_honest_counts_of_long_tokens_are_believed(caller, upstream):
    upstream.script = Script(raw=(200, {}, [*[text(" " * 16), text("-" * 16)] * 200, STOP, counts(400), DONE]))
    caller.ask("chat", stream=True, limit=4000)
    assert (caller.settled_call().basis, caller.settled_call().output_tokens) == ("exact", 400)


def test_a_stream_that_ignores_its_limit_is_stopped_at_the_budget(direct_gateway, upstream):
    caller = Caller(direct_gateway, budget=50_000)
    upstream.script = Script(raw=(200, {}, itertools.repeat(text(" word" * 10), 500_000)))
    _, headers, reply = caller.ask("chat", stream=True, limit=None)
    assert b"went past the limits" in reply.rpartition(b"event: error")[2]
    assert 0 <= reply.count(b" word") - int(headers["x-mimir-output-limit"]) <= 16
    assert caller.settled_call().state == "stopped"
    assert 45_000 < caller.budget().spent_microdollars <= 50_000
    wait_until(lambda: upstream.received[0].was_dropped, "the provider to be dropped", 30)


def test_a_stream_that_ignores_its_limit_on_searches_is_stopped_at_its_reservation(caller, upstream):
    search = sse({"type": "response.output_item.done", "item": {"type": "web_search_call"}})
    upstream.script = Script(raw=(200, {}, [search] * 9))
    reply = caller.ask("responses", stream=True, tools=[{"type": "web_search"}])[2]
    assert b"went past the limits" in reply.rpartition(b"event: error")[2]
    call = caller.settled_call()
    assert (call.state, call.cost_microdollars) == ("stopped", call.reserved_microdollars)


def test_an_estimate_of_a_prompt_is_no_larger_than_the_context_window(caller, upstream):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}
    upstream.script = Script(raw=(200, {}, [text("Hi")]))
    caller.ask("chat", stream=True, messages=[{"role": "user", "content": [image] * 9}])
    assert caller.settled_call().input_tokens == 200_000


def test_a_whole_reply_far_past_its_limit_and_counted_as_nothing_is_withheld(caller, upstream):
    choice = {"message": {"content": "word " * 100_000}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": {"prompt_tokens": 5, "completion_tokens": 0}}
    upstream.script = Script(raw=(200, {}, json.dumps(reply).encode()))
    assert caller.ask("chat", model="twin")[0] == 502
    assert (caller.settled_call().state, caller.settled_call().output_tokens) == ("stopped", 100)


def test_an_error_that_reports_usage_is_billed(caller, upstream):
    reply = {"error": {"message": "Failed late."}, "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    upstream.script = Script(raw=(500, {}, json.dumps(reply).encode()))
    assert caller.ask("chat")[0] == 500
    call = caller.settled_call()
    assert (call.state, call.cost_microdollars) == ("error", -(-(100 * RATES["input"] + 10 * RATES["output"]) // 10**6))


@pytest.mark.parametrize("events", [[counts(0)], [counts(0), text("Hi")], [counts(7)]], ids=len)
def test_a_stream_that_opens_with_usage_and_breaks_is_cut(caller, upstream, events):
    upstream.script = Script(raw=(200, {}, events))
    assert b"stopped before the reply was whole" in caller.ask("chat", stream=True)[2]
    assert (caller.settled_call().state, caller.settled_call().basis) == ("cut", "estimated")
