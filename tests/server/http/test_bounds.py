"""The limits on requests and connections, each at its edge."""

import json
import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimir.contract.errors import TooLarge
from mimir.contract.limits import REQUEST_BYTES
from mimir.server.http import json_size
from mimir.server.http.bodies import BUFFER_BYTES
from tests.support.faults.bad_requests import connect, head, status_of
from tests.support.harness import Server, fails

PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
TEXT = st.text('",[{\\ x')
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))


@pytest.mark.parametrize(
    ("fields", "status"),
    [(["a: " + "x" * 60_000], 200), (["a: " + "x" * 90_000], 431), (["a: b"] * 190, 200), (["a: b"] * 200, 431)],
    ids=["long", "too long", "many", "too many"],
)
def test_the_size_of_a_head(server, fields, status):
    assert status_of(server.port, [head(server.agent(), f"Content-Length: {len(PING)}", *fields) + PING]) == status


def test_a_connection_serves_any_number_of_requests(server):
    ping = head(server.agent(), f"Content-Length: {len(PING)}", "a: " + "x" * 30_000) + PING
    with connect(server.port) as connection:
        for _ in range(5):
            connection.sendall(ping * 4)
            replies = b""
            while replies.count(b'"result"') < 4:
                more = connection.recv(65536)
                assert more
                replies += more


@pytest.fixture
def impatient_server(tmp_path):
    """A server that waits 2 seconds for a head or a body, so that the test need not wait 20."""
    (tmp_path / "sitecustomize.py").write_text(
        "from mimir.server.http import bodies, connections\nbodies._GRACE_SECONDS = connections.HEAD_SECONDS = 2\n"
    )
    with Server(tmp_path, env={"PYTHONPATH": str(tmp_path)}, embedding_model="none") as running:
        yield running


def test_clients_that_dribble_are_let_go(impatient_server):
    server = impatient_server
    agent = server.agent()
    starts = [
        b"",
        b"POST /mcp HTTP/1.1\r\nX-Slow: ",
        head(agent, "Content-Length: 60000"),
        head(agent, f"Content-Length: {REQUEST_BYTES}"),
        head(agent, f"Content-Length: {REQUEST_BYTES + 1}"),
    ]
    with ExitStack() as stack:
        dribbling = [stack.enter_context(connect(server.port)) for _ in starts]
        silent = dribbling[0]
        for connection, start in zip(dribbling, starts, strict=True):
            connection.sendall(start)
        assert b" 413 " in dribbling[-1].recv(65536)
        for _ in range(200):
            for connection in select.select(dribbling, [], [], 0.5)[0]:
                with suppress(ConnectionError):
                    if (reply := connection.recv(65536)) and not reply.startswith(b"HTTP/1.1 400"):
                        continue
                dribbling.remove(connection)
            for connection in set(dribbling) - {silent}:
                with suppress(ConnectionError):
                    connection.sendall(b" ")
            if not dribbling:
                break
    assert not dribbling


@pytest.mark.parametrize("is_chunked", [False, True])
def test_more_large_requests_than_there_is_room_for_wait_their_turn(server, is_chunked):
    agent, body = server.agent(), PING.ljust(REQUEST_BYTES)
    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(lambda _: agent.post(iter([body]) if is_chunked else body)[0], range(20))
    assert list(replies) == [200] * 20
    assert agent.post(iter([body, b" "]) if is_chunked else body + b" ")[0] == 413


def test_json_in_a_note_is_text_but_json_in_an_argument_is_counted(server):
    agent, lists = server.agent(), json.dumps([[], "", {}] * 80_000)
    assert agent.write(path="data", title="Data", summary="Lists.", body=lists)["created"]
    for files in (lists, json.loads(lists)):
        with fails("too_large", "200,000 values"):
            agent.ingest(files=files)


def test_a_batch_stops_once_its_replies_are_too_large(tmp_path):
    with Server(tmp_path, embedding_model="none") as server:
        agent = server.agent()
        agent.write(path="large", title="Large", summary="Large.", body="word " * 200_000)
        call = {"name": "memory_list", "arguments": {"with_bodies": True}}
        batch = [{"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call} for number in range(20)]
        replies = json.loads(agent.post(batch)[2])
    assert [reply["id"] for reply in replies] == list(range(20))
    assert [reply["error"]["data"]["code"] for reply in replies if "result" not in reply] == ["too_large"] * 15


def marks(value):
    if not isinstance(value, list | dict):
        return 0
    return max(1, len(value)) + sum(map(marks, value.values() if isinstance(value, dict) else value))


@given(st.lists(VALUES, min_size=1))
def test_values_are_counted_whatever_the_strings_hold(value):
    text = json.dumps(value).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "MOST_VALUES", marks(value))
        json_size.check_json_size(text)
        patch.setattr(json_size, "MOST_VALUES", marks(value) - 1)
        with pytest.raises(TooLarge):
            json_size.check_json_size(text)


def test_one_user_cannot_hold_the_memory_for_large_bodies_by_varying_keys_and_headers(server):
    careless, other, uploads = server.agent(), server.agent(), []
    with ExitStack() as stack:
        for number in range(BUFFER_BYTES // REQUEST_BYTES + 2):
            key = server.agent(careless.user, name=f"key{number}")
            fields = (f"Content-Length: {REQUEST_BYTES}", f"Cookie: n={number}", f"X-Api-Key: {number}")
            uploads.append(stack.enter_context(connect(server.port)))
            uploads[-1].sendall(head(key, *fields))
        assert other.post(PING.ljust(REQUEST_BYTES))[0] == 200
        assert not select.select(uploads, [], [], 0)[0]  # it did not get in by outwaiting them
