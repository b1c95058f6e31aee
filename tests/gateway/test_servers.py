"""What takes servers of its own: several processes, crashes, and other settings."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mimir.access.caller import CONSOLE
from mimir.storage import clock
from tests.conftest import DATABASES, new_url
from tests.gateway.routed import APIS, User, descriptor, routed_server, routing_file
from tests.gateway.upstream import KEY, Script
from tests.support.harness import Server, wait_until

SECRET = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z"


@pytest.fixture(scope="module", params=DATABASES)
def pair(request, provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    config, url = routing_file(folder, provider.url, health_threshold=3), new_url(request, request.param)
    with routed_server(folder, config, database_url=url) as one, routed_server(folder, config, database_url=url) as two:
        yield one, two


def in_parallel(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


@pytest.mark.parametrize("shares_a_grant", [True, False])
def test_200_parallel_calls_through_two_processes_keep_to_the_budget(pair, upstream, shares_a_grant):
    worst = max(int(User(pair[0]).call("chat", stream=each)[1]["x-mimir-reserved"]) for each in (False, True))
    upstream.reset()
    upstream.script = Script(input=300, output=100)  # close to the worst case, so that the money runs out
    user = User(pair[0], budget=10 * worst)
    shared = user.grant("gpt") if shares_a_grant else None

    def call(number):
        route = None if shared else user.route("gpt", ceiling=worst, server=pair[number % 2])
        if route and not route.grant:
            return 402
        return user.call("chat", shared or route.grant.key, pair[number // 2 % 2], stream=number % 3 == 0)[0]

    statuses = in_parallel(200, call)
    assert set(statuses) == {200, 402}
    assert 10 <= statuses.count(200) == len(upstream.received) == len(user.calls())
    assert sum(call.cost_microdollars for call in user.calls()) == upstream.bill <= 10 * worst
    assert user.budget().spent_microdollars == upstream.bill


def test_calls_in_flight_hold_their_money_until_they_settle(pair, upstream):
    user = User(pair[0])
    grant = user.grant("gpt", ceiling=10_000)
    upstream.script = Script(gate=threading.Event())
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(user.call, "chat", grant, max_completion_tokens=None)
        wait_until(lambda: upstream.received, "the call")
        assert user.call("chat", grant, pair[1])[2]["error"]["code"] == "budget_reserved"
        released = user.post("/v1/grants/release", b"", grant, server=pair[1])[2]
        assert released["released_microdollars"] < 11
        upstream.script.gate.set()
        assert slow.result()[0] == 200
    assert user.budget().left_microdollars == 1_000_000 - upstream.bill


def test_failures_in_one_process_turn_the_other_from_the_lane(pair, upstream):
    user = User(pair[0])
    grant = user.grant("compatible")

    def placed_after(*statuses):
        for number, status in enumerate(statuses):
            upstream.script = Script(raw=(status, {}, b"{}"))
            user.call("chat", grant, pair[number % 2])
        return user.route("compatible", "hasty", ceiling=1, server=pair[1]).placement.lane

    assert placed_after(400, 404, 422, 500, 500) == "compatible"
    assert placed_after(200, 503, 429) == "compatible"
    assert placed_after(401) == "hasty"
    assert placed_after(200) == "compatible"


def test_a_crash_leaves_the_call_charged_and_any_process_closes_it(tmp_path, database_url, upstream, monkeypatch):
    upstream.script = Script(gate=threading.Event())
    with routed_server(tmp_path, routing_file(tmp_path, upstream.url), database_url=database_url) as server:
        user = User(server)
        with ThreadPoolExecutor() as pool:
            lost = pool.submit(user.call, "chat")
            wait_until(lambda: upstream.received, "the call")
            server.kill()
            assert isinstance(lost.exception(), ConnectionError)
        [call] = user.calls()
        assert (call.state, user.budget().spent_microdollars) == ("pending", call.reserved_microdollars)
        later = clock.now() + 3700 * clock.SECOND
        monkeypatch.setattr(clock, "now", lambda: later)
        user.spend.upkeep.run_once()
        assert user.calls()[0].state == "abandoned"
        assert user.budget().left_microdollars == 1_000_000 - call.reserved_microdollars


def test_capture_redacts_even_a_secret_split_between_events(tmp_path, upstream):
    upstream.script = Script(words=["Use ", SECRET[:12], SECRET[12:], " or ", KEY[:9], KEY[9:]])
    with routed_server(tmp_path, routing_file(tmp_path, upstream.url, capture=True)) as server:
        user = User(server)
        for api in APIS:
            for streams in (False, True):
                call_id = user.call(api, stream=streams, metadata={"user_id": SECRET})[1]["x-mimir-call-id"]
                capture = user.spend.reports.capture(CONSOLE, call_id)
                assert '"Hi"' in capture.request
                assert "Use [REDACTED] or [REDACTED]" in capture.response
        assert json.loads(server.cli("spend", "--capture", call_id).stdout)["response"] == capture.response
        stored = b"".join(file.read_bytes() for file in (tmp_path / "data").glob("mimir.db*"))
        assert SECRET[12:].encode() not in stored


def test_routes_count_against_the_rate_limit_and_a_call_has_a_deadline(tmp_path, upstream):
    upstream.script = Script(gate=threading.Event(), gate_after=2)
    with routed_server(tmp_path, routing_file(tmp_path, upstream.url, call_seconds=2), rate_limit=2) as server:
        user = User(server)
        assert b"took too long" in user.call("chat", stream=True)[2]
        assert user.settled_call().state == "timeout"
        replies = [user.post("/v1/route", descriptor()) for _ in range(2)]
        assert [status for status, _, _ in replies] == [200, 429]
        assert int(replies[1][1]["retry-after"]) > 0


def test_without_a_routing_file_the_endpoints_say_how_to_get_one(tmp_path):
    with Server(tmp_path, embedding_model="none") as server:
        user = User(server)
        for status, _, reply in (user.post("/v1/route", descriptor()), user.call("chat", "mimir_grant_x")):
            assert (status, "MIMIR_CONFIG" in str(reply)) == (404, True)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_missing_provider_key_stops_the_server(tmp_path, upstream, workers):
    server = Server(tmp_path, config=routing_file(tmp_path, upstream.url), embedding_model="none")
    done = server.cli("serve", "--port", str(server.port), "--workers", workers, check=False, timeout=120)
    assert done.returncode
    assert "lanes.gpt.api_key_env: LANE_KEY is not set" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_a_grant_is_refused_once_its_model_has_lost_its_price(tmp_path, upstream):
    config = Path(routing_file(tmp_path, upstream.url))
    with routed_server(tmp_path, str(config)) as server:
        grant = User(server).grant("gpt")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"pricing": {}}))
    with routed_server(tmp_path, str(config)) as server:
        assert User(server).call("chat", grant)[0] == 403
    assert upstream.received == []
