"""A lane that fails before its first byte hands the call to the next."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mimir.access.caller import CONSOLE
from tests.conftest import DATABASES, new_url
from tests.gateway.direct import Caller, direct_routing_file
from tests.gateway.routed import routed_server
from tests.gateway.upstream import Script, sse

MODERATED = json.dumps({"error": {"code": 403, "message": "No.", "metadata": {"flagged_input": "Hi"}}}).encode()
OVERLOADED = sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})


def lanes(upstream):
    return [each.lane for each in upstream.received]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [401, 404, 429, 500, 529])
def test_a_lanes_error_is_free_and_the_next_lane_answers(caller, upstream, status, stream):
    upstream.scripts["first"] = Script(raw=(status, {}, b"{}"))
    got, _, reply = caller.ask("chat", model="twin", stream=stream)
    assert (got, "Hello" in str(reply), lanes(upstream)) == (200, True, ["first", "second"])
    failed, served = caller.calls()
    assert (failed.state, failed.cost_microdollars, served.cost_microdollars) == ("error", 0, upstream.bill)
    assert failed.decision_id == served.decision_id


def test_an_unreachable_lane_is_passed_over(caller, upstream):
    assert caller.ask("chat", model="patchy")[0] == 200
    assert [call.state for call in caller.calls()] == ["unreachable", "settled"]
    assert upstream.received[0].body["model"] == "patchy"


@pytest.mark.parametrize("events", [[OVERLOADED], [b": waiting\n\n", OVERLOADED], [b": waiting\n\n"], []], ids=len)
def test_a_stream_that_fails_at_once_is_never_seen(caller, upstream, events):
    upstream.scripts["busy"] = Script(raw=(200, {}, events))
    status, _, reply = caller.ask("messages", model="claude-twin", stream=True, limit=128_000)
    assert (status, lanes(upstream)) == (200, ["busy", "spare"])
    assert reply.startswith(b"event: message_start")
    assert caller.calls()[0].cost_microdollars < caller.calls()[0].reserved_microdollars / 50


def test_a_stream_that_has_begun_stays_on_its_lane(caller, upstream):
    upstream.scripts["first"] = Script(cut_after=2)
    assert b"event: error" in caller.ask("chat", model="twin", stream=True)[2]
    assert lanes(upstream) == ["first"]


def test_the_callers_own_error_is_not_tried_again(caller, upstream):
    upstream.script = Script(raw=(400, {}, b'{"error": {"message": "prompt is too long"}}'))
    assert caller.ask("chat", model="twin")[::2] == (400, {"error": {"message": "prompt is too long"}})
    assert lanes(upstream) == ["first"]


def test_when_every_lane_fails_the_caller_gets_the_last_error(caller, upstream):
    upstream.scripts = {"first": Script(raw=(500, {}, b"{}")), "second": Script(raw=(429, {"retry-after": "1"}, b"{}"))}
    status, headers, _ = caller.ask("chat", model="twin")
    assert (status, headers["retry-after"], caller.budget().spent_microdollars) == (429, "1", 0)


def test_a_bad_provider_key_is_not_blamed_on_the_caller(caller, upstream):
    upstream.script = Script(raw=(400, {}, b'{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}'))
    status, _, reply = caller.ask("gemini")
    assert (status, "Tell an admin" in reply["error"]["message"]) == (502, True)


def test_moderation_is_the_callers_fault_and_failures_are_the_lanes(tmp_path, upstream):
    with routed_server(tmp_path, direct_routing_file(tmp_path, upstream.url, health_threshold=2)) as server:
        caller = Caller(server)
        upstream.scripts["first"] = Script(raw=(403, {}, MODERATED))
        assert [caller.ask("chat", model="twin")[::2] for _ in range(4)] == [(403, json.loads(MODERATED))] * 4
        upstream.scripts["first"] = Script(raw=(403, {}, b"{}"))
        assert [caller.ask("chat", model="twin")[0] for _ in range(3)] == [200] * 3
    assert lanes(upstream) == [*["first"] * 4, *["first", "second"] * 2, "second"]


@pytest.mark.parametrize("database", DATABASES)
def test_200_parallel_calls_on_two_replicas_keep_to_a_keys_and_a_users_budget(request, tmp_path, upstream, database):
    def script(received):
        number, heavy = int(received.body["user"]), {"input": 300, "output": 100}  # close to the worst case
        if received.lane == "first" and number % 3 == 0:
            return Script(raw=(503, {}, b"{}"))
        return Script(cut_after=3 if number % 5 == 0 else None, **heavy)

    def call(number):
        fields = {"model": "twin", "user": str(number), "key": keys[number % 2], "server": pair[number // 2 % 2]}
        if number % 7 == 0:
            return caller.leave_after(b"Hello", "chat", **fields)
        return caller.ask("chat", stream=number % 5 < 2, **fields)[0]

    upstream.scripts = {"first": script, "second": script}
    settings = {"config": direct_routing_file(tmp_path, upstream.url), "database_url": new_url(request, database)}
    with routed_server(tmp_path, **settings) as one, routed_server(tmp_path, **settings) as two:
        pair, caller = (one, two), Caller(one, budget=30_000)
        keys = caller.key, one.services.keys.create(CONSOLE, caller.name, name="laptop")
        caller.spend.budgets.set(CONSOLE, caller.name, 100_000, holder="user")
        with ThreadPoolExecutor(200) as pool:
            statuses = list(pool.map(call, range(200)))
        calls, of_user = caller.calls(), caller.spend.budgets.get(CONSOLE, caller.name, "user")
        assert {200, 402} <= set(statuses) <= {200, 402, 429, 503}
        assert {"settled", "error", "cut"} == {call.state for call in calls}
        assert len(calls) == len(upstream.received)
        assert 95_000 < sum(call.cost_microdollars for call in calls) == of_user.spent_microdollars <= 100_000
        of_key = sum(call.cost_microdollars for call in calls if call.key == caller.key_name)
        assert 20_000 < of_key == caller.budget().spent_microdollars <= 30_000
