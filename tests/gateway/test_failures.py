"""What a call costs when it goes wrong, and what the caller learns."""

import http.client
import itertools
import json
import threading
import time
from contextlib import closing

import psutil
import pytest

from tests.gateway.routed import APIS, BODIES, ENTRIES, PATHS
from tests.gateway.upstream import KEY, Script, sse
from tests.support.harness import wait_until


def open_stream(user, api, entry=None, **fields):
    connection = http.client.HTTPConnection("127.0.0.1", user.server.port, timeout=30)
    body = json.dumps(BODIES[api] | {"stream": True} | fields)
    connection.request("POST", PATHS[api], body, {"x-api-key": user.grant(entry or ENTRIES[api])})
    return closing(connection)


def charged_in_full(user, state):
    call = user.settled_call()
    assert (call.state, call.cost_microdollars) == (state, call.reserved_microdollars)
    assert user.budget().spent_microdollars == call.reserved_microdollars > 0


def charged_an_estimate(user, state):
    call = user.settled_call()
    assert (call.state, call.basis) == (state, "estimated")
    assert 0 < call.cost_microdollars == user.budget().spent_microdollars < call.reserved_microdollars


def charged_nothing(user, state):
    assert (user.settled_call().state, user.budget().spent_microdollars) == (state, 0)


def whole_reply(usage, **fields):
    choice = {"message": {"content": "Hello"}, "finish_reason": "stop"}
    return Script(raw=(200, {}, json.dumps({"choices": [choice], "usage": usage} | fields).encode()))


def test_a_failed_connection_costs_nothing(any_user):
    status, headers, _ = any_user.call("chat", any_user.grant("down"))
    assert (status, headers["x-should-retry"]) == (502, None)
    charged_nothing(any_user, "unreachable")


@pytest.mark.parametrize("status", [400, 429, 500])
def test_an_error_reply_is_passed_on_and_costs_nothing(user, upstream, status):
    upstream.script = Script(raw=(status, {"retry-after": "7"}, b'{"error": {"message": "No."}}'))
    got, headers, reply = user.call("chat", stream=True)
    assert (got, headers["retry-after"], reply) == (status, "7", {"error": {"message": "No."}})
    charged_nothing(user, "error")


def test_a_connection_dropped_after_the_request_stays_charged(any_user, upstream):
    upstream.script = Script(cut_after=0)
    status, headers, _ = any_user.call("chat")
    assert (status, headers["x-should-retry"], len(upstream.received)) == (502, "false", 1)
    charged_in_full(any_user, "cut")


@pytest.mark.parametrize("streams", [False, True])
def test_a_time_out_stays_charged(user, upstream, streams):
    upstream.script = Script(gate=threading.Event(), gate_after=2)
    status, _, reply = user.call("chat", user.grant("hasty"), stream=streams)
    assert (status, "took too long" in str(reply)) == (200 if streams else 504, True)
    charged_an_estimate(user, "timeout") if streams else charged_in_full(user, "timeout")


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 5},
        {"prompt_tokens": 5, "completion_tokens": None},
        {"prompt_tokens": 5, "completion_tokens": 0},
    ],
    ids=str,
)
def test_a_reply_without_counts_to_believe_is_charged_an_estimate(user, upstream, usage):
    upstream.script = whole_reply(usage)
    assert user.call("chat")[0] == 200
    charged_an_estimate(user, "no_usage")


@pytest.mark.parametrize(
    "usage",
    ["many", {"prompt_tokens": 5, "completion_tokens": -1}, {"prompt_tokens": 10**18, "completion_tokens": 10**19}],
    ids=str,
)
def test_a_reply_with_unreadable_counts_is_charged_its_reservation(user, upstream, usage):
    upstream.script = whole_reply(usage)
    assert user.call("chat")[0] == 200
    charged_in_full(user, "no_usage")


def test_the_barest_usage_is_billed(user, upstream):
    upstream.script = whole_reply({"prompt_tokens": 5, "completion_tokens": 1})
    assert user.call("chat")[1]["x-mimir-cost"] == "23"


def test_an_error_with_a_status_of_200_is_free_only_as_the_whole_reply(user, upstream):
    error = {"error": {"message": "Overloaded"}}
    upstream.script = Script(raw=(200, {}, json.dumps(error).encode()))
    assert user.call("chat")[1]["x-mimir-cost"] == "0"
    upstream.script = whole_reply(None, **error)
    user.call("chat")
    upstream.script = Script(raw=(200, {}, [b'data: {"choices": [{"delta": garbled\n\n', sse(error)]))
    user.call("chat", stream=True)
    assert [call.state for call in user.calls()] == ["error", "cut", "cut"]


def test_running_counts_are_not_taken_for_the_last(user, upstream):
    chunk = {"choices": [{"delta": {"content": "a"}}], "usage": {"prompt_tokens": 5, "completion_tokens": 1}}
    upstream.script = Script(raw=(200, {}, [sse(chunk)]))
    assert b"event: error" in user.call("chat", stream=True)[2]
    charged_an_estimate(user, "cut")


def test_a_stream_cut_after_its_usage_is_billed_on_it(user, upstream):
    upstream.script = Script(cut_after=6)
    user.call("messages", stream=True)
    assert (user.settled_call().basis, user.budget().spent_microdollars) == ("exact", upstream.bill)


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_error_event_is_free_only_as_the_whole_reply(user, upstream, has_begun):
    begun = {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}
    events = [sse(begun)] * has_begun + [sse({"type": "error", "error": {"type": "overloaded_error"}})]
    upstream.script = Script(raw=(200, {}, events))
    assert user.call("messages", stream=True)[2] == b"".join(events)
    charged_an_estimate(user, "cut") if has_begun else charged_nothing(user, "error")


def test_usage_beyond_the_reservation_is_charged_and_marked(user, upstream):
    upstream.script = Script(input=100_000)
    grant = user.grant("gpt")
    user.call("chat", grant)
    assert (user.settled_call().state, user.budget().spent_microdollars) == ("overrun", upstream.bill)
    assert user.call("chat", grant)[0] == 402


@pytest.mark.parametrize("api", APIS)
def test_events_arrive_as_they_are_sent_and_leaving_stops_the_provider(user, upstream, api):
    upstream.script = Script(gate=threading.Event(), gate_after=4)
    with open_stream(user, api) as connection:
        assert any(b"Hello" in line for line in connection.getresponse())  # while the provider still waits
    charged_an_estimate(user, "cut")
    wait_until(lambda: upstream.received[0].was_dropped, "the provider to be dropped", 30)


def test_a_caller_that_leaves_a_whole_reply_pays_only_its_usage(user, upstream):
    upstream.script = Script(gate=threading.Event())
    with open_stream(user, "chat", stream=False):
        wait_until(lambda: upstream.received, "the call")
    upstream.script.gate.set()
    assert user.settled_call().cost_microdollars == upstream.bill


def test_a_slow_reader_holds_the_provider_back(user, upstream):
    event = sse({"choices": [{"delta": {"content": "x" * 2**16}}]})
    upstream.script = Script(raw=(200, {}, itertools.repeat(event, 4096)))  # 256 MiB
    server = psutil.Process(user.server.process.pid)
    before = server.memory_info().rss

    def has_stalled():
        sent = upstream.received[0].sent_bytes
        time.sleep(0.5)
        return sent == upstream.received[0].sent_bytes > 0

    with open_stream(user, "chat", "local") as connection:
        reply = connection.getresponse()
        wait_until(has_stalled, "the provider to be held back")
        assert upstream.received[0].sent_bytes < 2**26
        assert server.memory_info().rss - before < 2**24
        assert reply.read(len(event) * 1100) == event * 1100  # and it goes on when the reader does
    assert user.settled_call().state == "cut"


@pytest.mark.parametrize("status", [200, 307, 400, 401, 403])
@pytest.mark.parametrize("streams", [False, True])
def test_the_providers_key_reaches_no_client_log_or_record(user, upstream, status, streams):
    content = sse({"choices": [], "echo": f"Incorrect API key: {KEY}"})
    pieces = [content[:55], content[55:]] if streams else content[6:]
    upstream.script = Script(raw=(status, {"x-request-id": KEY, "location": f"{upstream.url}/moved"}, pieces))
    got, headers, reply = user.call("chat", stream=streams)
    assert (got, len(upstream.received)) == (status if status in (200, 400) else 502, 1)
    stored = b"".join(file.read_bytes() for file in (user.server.folder / "data").glob("mimir.db*"))
    assert KEY not in f"{headers} {reply} {user.server.log.read_text()}"
    assert KEY.encode() not in stored
    assert b"Incorrect API key" not in stored
